// For the runtime's tests: a runtime whose plugin `t` is made of lambdas, and items of one int64.
#ifndef VP_TESTING_BED_H
#define VP_TESTING_BED_H

#include <functional>
#include <gtest/gtest.h>
#include <list>
#include <string>
#include <vector>
#include <vp_abi/host.h>

using Numbers = std::vector<int64_t>;
using Callback = std::function<vp_status(vp_call *, const vp_args *)>;

// The table that the plugin was given.
extern const vp_api *vp;

struct Operator {
    vp_operator schema{};
    std::vector<vp_port> inputs, outputs;
    std::vector<vp_attr> attrs;
    Callback run, flush, flush_epoch, commit;

    vp_attr &attr(const char *name, uint32_t type, const char *fallback = nullptr);
};

#define EXPECT_OK(call) EXPECT_EQ((call), VP_OK) << err.message
#define ASSERT_OK(call) ASSERT_EQ((call), VP_OK) << err.message
#define EXPECT_FAILS(call, code, words)                                                            \
    do {                                                                                           \
        EXPECT_EQ((call), (code)) << err.message;                                                  \
        EXPECT_PRED_FORMAT2(testing::IsSubstring, words, err.message);                             \
    } while (0)

int64_t number_in(const vp_view *view);
vp_status put_number(vp_call *call, int32_t row, int64_t number, int32_t port = 0);
Numbers count_to(int64_t end);

class Bed : public testing::Test {
protected:
    vp_error err{};
    vp_runtime_config runtime_config{sizeof(vp_runtime_config)};
    vp_pipeline_config config{sizeof(vp_pipeline_config)};
    vp_pipeline *pipe = nullptr;

    void TearDown() override;

    // Define operators first: the runtime is made on first use.
    Operator &define(const char *name, int inputs, int outputs, uint32_t flags, Callback run);
    Operator &define_map(const char *name, const std::function<int64_t(int64_t)> &function);
    // Counts from 0, with a segment of each length.
    Operator &define_counter(const char *name, const Numbers &lengths);
    vp_runtime *runtime();
    vp_graph *graph();
    void new_graph();

    vp_link input(const char *name);
    vp_link add(const char *name, const std::vector<vp_link> &inputs = {});
    void start(const std::vector<vp_link> &outputs);
    void stop();

    // The bed releases these.
    vp_item *keep(vp_item *item);
    vp_item *number(int64_t value);
    vp_op *op(const char *name, const std::vector<vp_value> &attrs = {});

    void feed(const char *name, const Numbers &values);
    // One batch's numbers, row after row.
    Numbers pull();
    // The same for all batches, until `ended` is not VP_OK.
    Numbers drain();
    vp_status ended = VP_OK;

private:
    std::list<Operator> operators;
    std::list<std::vector<const void *>> lists;
    vp_plugin description{};
    vp_runtime *made_runtime = nullptr;
    vp_graph *made_graph = nullptr;
    std::vector<vp_item *> kept;
    std::vector<vp_op *> ops;

    template <class T, class Range> const T *const *list_of(const Range &range);
};

#endif
