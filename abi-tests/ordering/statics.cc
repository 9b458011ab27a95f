// A C++ plugin whose operator aborts if it is running when exit() destroys its statics.
#include <vp_abi/plugin.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

void pause_for(int64_t milliseconds) {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

class Table {
public:
    ~Table() {
        alive = false;
        pause_for(10); // exit() may take any time, and workers run meanwhile
    }

    void use() const {
        if (!alive || numbers.at(1) != 2)
            abort();
    }

private:
    std::atomic<bool> alive{true};
    std::vector<int> numbers{1, 2, 3};
};

const Table made_at_load;

vp_status run(vp_call *call, const vp_args *args) {
    // Its destructor is registered after any hook that was set when the plugin was loaded.
    static const Table made_at_first_use;
    for (int32_t row = 0; row < args->rows; row++) {
        pause_for(args->attrs[0]->i);
        made_at_load.use();
        made_at_first_use.use();
        if (args->attrs[1]->i && args->position >= args->attrs[1]->i) {
            static const Table made_late;
            made_late.use();
        }
        VP_TRY(vp->emit(call, 0, row, vp->input(call, 0, row)->item, nullptr));
    }
    return VP_OK;
}

const vp_port in = {sizeof in, 0, "in"};
const vp_port out = {sizeof out, 0, "out"};
const vp_attr delay = {sizeof delay, VP_INT, "pause", "milliseconds for each row", "0"};
const vp_attr late = {sizeof late, VP_INT, "late", "the row that first uses another static", "0"};
const vp_port *const inputs[] = {&in, nullptr};
const vp_port *const outputs[] = {&out, nullptr};
const vp_attr *const attrs[] = {&delay, &late, nullptr};
const vp_operator pass = {.size = sizeof pass,
                          .flags = VP_OP_CONCURRENT,
                          .name = "pass",
                          .help = "Passes items on.",
                          .inputs = inputs,
                          .outputs = outputs,
                          .attrs = attrs,
                          .run = run};
const vp_operator *const operators[] = {&pass, nullptr};
const vp_plugin plugin = {sizeof plugin, VP_ABI_MAJOR,     VP_ABI_TARGET, "statics",
                          "1",           "A test plugin.", operators};

} // namespace

VP_DEFINE_ENTRY(&plugin);
