// What the two random tests share: dice, and which seeds to run.
#ifndef VP_ORDERING_RANDOM_H
#define VP_ORDERING_RANDOM_H

#include "fixture.h"

#include <cstdlib>
#include <random>

class Dice {
public:
    explicit Dice(int seed) : engine(seed) {}
    int below(size_t limit) { return int(engine() % limit); }
    bool one_in(int odds) { return below(odds) == 0; }

private:
    std::mt19937 engine;
};

// VP_SCHEDULES seeds, from VP_FIRST_SEED.
struct Seeds {
    static int setting(const char *name, int fallback) {
        const char *text = getenv(name);
        return text ? int(strtol(text, nullptr, 10)) : fallback;
    }

    int first = setting("VP_FIRST_SEED", 0);
    int count = setting("VP_SCHEDULES", kSanitizers.empty() ? 10000 : 1000);
};

#endif
