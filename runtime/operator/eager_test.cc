#include "bed.h"

#include <thread>

namespace {

using Eager = Bed;

// Adds 1 to every element: into the output, or with `in_place` into the input.
Callback increment(bool in_place) {
    return [in_place](vp_call *call, const vp_args *args) {
        for (int32_t row = 0; row < args->rows; row++) {
            const vp_view *in = vp->input(call, 0, row);
            const vp_view *out;
            VP_TRY(in_place ? vp->emit(call, 0, row, in->item, &out)
                            : vp->output(call, 0, row, in, &out));
            for (int64_t i = vp_elements(in) - 1; i >= 0; i--)
                static_cast<int64_t *>(out->data)[i] = static_cast<int64_t *>(in->data)[i] + 1;
        }
        return VP_OK;
    };
}

vp_item *wrap(vp_runtime *runtime, int64_t *data, int64_t length, int64_t stride,
              uint32_t flags = 0) {
    vp_view view = vp_tensor_view(VP_I64, 1, &length);
    view.data = data;
    view.strides[0] = stride;
    view.flags = stride ? flags : VP_VIEW_READ_ONLY;
    vp_item *item = nullptr;
    EXPECT_EQ(vp_item_wrap(runtime, &view, nullptr, nullptr, VP_NO_STREAM, &item, nullptr), VP_OK);
    return item;
}

Numbers numbers_in(vp_item *item) {
    const vp_view *view = vp_item_view(item);
    auto *data = static_cast<int64_t *>(view->data);
    return {data, data + vp_elements(view)};
}

TEST_F(Eager, StridedAndEmptyInputsAreOrdinaryAndPropertiesTravel) {
    define("next", 1, 1, VP_OP_CONCURRENT, increment(false));
    int64_t data[] = {0, 1, 2, 3, 4, 5};
    vp_item *inputs[] = {keep(wrap(runtime(), data + 5, 3, -2)), keep(wrap(runtime(), data, 2, 0)),
                         keep(wrap(runtime(), nullptr, 0, 1))};
    vp_value label = vp_string("label", "cat");
    ASSERT_OK(vp_item_set_prop(inputs[0], &label, &err));
    vp_item *outputs[3] = {};
    ASSERT_OK(vp_op_call(op("t.next"), 3, inputs, outputs, VP_NO_STREAM, &err));
    EXPECT_EQ(numbers_in(keep(outputs[0])), (Numbers{6, 4, 2}));
    EXPECT_EQ(numbers_in(keep(outputs[1])), (Numbers{1, 1}));
    EXPECT_EQ(numbers_in(keep(outputs[2])), Numbers{});
    EXPECT_STREQ(vp_item_prop(outputs[0], "label")->s, "cat");
    EXPECT_EQ(vp_item_prop(outputs[1], "label"), nullptr);
}

TEST_F(Eager, WritesIntoTheHostsOutputEvenIfItHasGapsOrOverlapsTheInput) {
    define("next", 1, 1, VP_OP_CONCURRENT, increment(false));
    vp_op *next = op("t.next");
    Numbers data = {10, 20, 30, 0, 0, 0, 0, 0};
    auto into = [&](int offset, int stride, int length = 3) {
        vp_item *in = keep(wrap(runtime(), &data[1], 3, 1));
        vp_item *out = keep(wrap(runtime(), &data[offset], length, stride));
        return vp_op_call(next, 1, &in, &out, VP_NO_STREAM, &err);
    };
    ASSERT_OK(into(5, 1));
    EXPECT_EQ(data, (Numbers{10, 20, 30, 0, 0, 21, 31, 1}));
    ASSERT_OK(into(0, 1));
    EXPECT_EQ(data, (Numbers{21, 31, 1, 0, 0, 21, 31, 1}));
    ASSERT_OK(into(7, -1));
    EXPECT_EQ(data, (Numbers{21, 31, 1, 0, 0, 1, 2, 32}));
    EXPECT_FAILS(into(5, 1, 2), VP_ERR_USAGE, "shape (3,) into an int64 tensor of shape (2,)");
}

TEST_F(Eager, ChangesItsInputInPlaceUnlessThatIsReadOnly) {
    define("bump", 1, 1, 0, increment(true)).inputs[0].access = VP_READ_WRITE;
    Numbers data = {0, 0, 0, 0};
    vp_item *inputs[] = {keep(wrap(runtime(), &data[0], 2, 2)),
                         keep(wrap(runtime(), &data[1], 1, 1, VP_VIEW_READ_ONLY)),
                         keep(wrap(runtime(), &data[3], 1, 1))};
    vp_item *outputs[3] = {};
    ASSERT_OK(vp_op_call(op("t.bump"), 3, inputs, outputs, VP_NO_STREAM, &err));
    EXPECT_EQ(data, (Numbers{1, 0, 1, 1}));
    for (vp_item *output : outputs)
        EXPECT_EQ(numbers_in(keep(output))[0], 1);
}

TEST_F(Eager, WaitsForACallThatAnotherThreadFinishes) {
    std::thread finisher;
    define("later", 1, 1, 0, [&](vp_call *call, const vp_args *) {
        finisher = std::thread([call] {
            vp->resume_call(call);
            vp->finish(call, put_number(call, 0, 42), nullptr);
        });
        return VP_PENDING;
    });
    vp_item *in = number(0);
    vp_item *out = nullptr;
    EXPECT_OK(vp_op_call(op("t.later"), 1, &in, &out, VP_NO_STREAM, &err));
    finisher.join();
    EXPECT_EQ(numbers_in(keep(out)), Numbers{42});
}

TEST_F(Eager, BrokenRulesAreErrorsThatNameTheOperator) {
    const std::pair<Callback, const char *> faults[] = {
        {[](vp_call *, const vp_args *) { return VP_OK; },
         "emitted nothing at output 'a' for row 0"},
        {[](vp_call *, const vp_args *) { return VP_MORE; }, "returned the status 1"},
        {[](vp_call *, const vp_args *) { return VP_ERR_PLUGIN; }, "did not say why"},
        {[](vp_call *call, const vp_args *) { return put_number(call, 1, 0); }, "named row 1"},
        {[](vp_call *call, const vp_args *) { return put_number(call, 0, 0, 1); },
         "named output 1"},
        {[](vp_call *call, const vp_args *) {
             return put_number(call, 0, 0), put_number(call, 0, 0);
         },
         "emitted twice"},
        {[](vp_call *call, const vp_args *) {
             vp_value value = vp_int("x", 1);
             return vp->set_prop(call, vp->input(call, 0, 0)->item, &value);
         },
         "did not make"},
    };
    Operator &faulty = define("faulty", 1, 1, 0, nullptr);
    vp_op *made = op("t.faulty");
    vp_item *in = number(0);
    for (const auto &[fault, message] : faults) {
        vp_item *out = nullptr;
        faulty.run = fault;
        EXPECT_FAILS(vp_op_call(made, 1, &in, &out, VP_NO_STREAM, &err), VP_ERR_PLUGIN, message);
        EXPECT_EQ(std::string(err.message).rfind("t.faulty: ", 0), 0U);
        EXPECT_EQ(out, nullptr);
    }
}

TEST_F(Eager, AWrongTypeGivesWhatWasExpectedAndWhatCame) {
    vp_port &port = define("floats", 1, 1, 0, increment(false)).inputs[0];
    port.kinds = VP_TENSOR;
    port.dtype = VP_F32;
    vp_item *in = number(0);
    vp_item *out = nullptr;
    EXPECT_FAILS(vp_op_call(op("t.floats"), 1, &in, &out, VP_NO_STREAM, &err), VP_ERR_USAGE,
                 "must be a tensor of float32, not an int64 tensor of shape ()");
}

TEST_F(Eager, AttributesAreConvertedAndSecretsStayOutOfMessages) {
    Operator &leak = define("leak", 1, 1, 0, [](vp_call *call, const vp_args *args) {
        const auto *mean = static_cast<const double *>(args->attrs[1]->list);
        return vp->fail(call, VP_ERR_IO, "%s was refused\nat %g", args->attrs[0]->s, mean[0]);
    });
    leak.attr("token", VP_STRING).flags = VP_ATTR_SECRET;
    leak.attr("mean", VP_FLOAT | VP_LIST);
    vp_item *in = number(0);
    vp_item *out = nullptr;
    vp_op *made = op("t.leak", {vp_string("token", "hunter2"), vp_int("mean", 3)});
    EXPECT_FAILS(vp_op_call(made, 1, &in, &out, VP_NO_STREAM, &err), VP_ERR_IO,
                 "t.leak: ******* was refused at 3");
    op("t.leak", {vp_float("token", 1)});
    EXPECT_FAILS(ended, VP_ERR_USAGE, "'token' must be a string, not a number");
}

} // namespace
