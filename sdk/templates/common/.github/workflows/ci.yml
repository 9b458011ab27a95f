# Set the repository variable VP_REPOSITORY to the OWNER/NAME that you get vp from.
name: ci
on: [push, pull_request]

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Require VP_REPOSITORY
        if: vars.VP_REPOSITORY == ''
        run: echo "::error::set the repository variable VP_REPOSITORY" && exit 1
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.VP_REPOSITORY }}
          path: vp
      - run: vp/dev build
      - run: cmake -S . -B build -DCMAKE_PREFIX_PATH="$PWD/vp/build" && cmake --build build
      - run: ctest --test-dir build --output-on-failure
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: check
          path: build/check.xml
