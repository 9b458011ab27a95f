#include "bed.h"

#include <memory>
#include <numeric>

const vp_api *vp;

namespace {

const vp_plugin *next_description;
const char *const port_names[] = {"a", "b", "c"};

template <Callback Operator::*which> vp_status forward(vp_call *call, const vp_args *args) {
    return (static_cast<Operator *>(args->state)->*which)(call, args);
}

std::vector<vp_port> ports(int count) {
    std::vector<vp_port> all;
    all.reserve(count);
    for (int i = 0; i < count; i++)
        all.push_back(vp_port{sizeof(vp_port), 0, port_names[i]});
    return all;
}

} // namespace

int64_t number_in(const vp_view *view) { return *static_cast<const int64_t *>(view->data); }

vp_status put_number(vp_call *call, int32_t row, int64_t number, int32_t port) {
    vp_view like = vp_tensor_view(VP_I64, 0, nullptr);
    const vp_view *out;
    VP_TRY(vp->output(call, port, row, &like, &out));
    *static_cast<int64_t *>(out->data) = number;
    return VP_OK;
}

Numbers count_to(int64_t end) {
    Numbers all(end);
    std::iota(all.begin(), all.end(), 0);
    return all;
}

vp_attr &Operator::attr(const char *name, uint32_t type, const char *fallback) {
    attrs.push_back(vp_attr{sizeof(vp_attr), type, name, nullptr, fallback});
    return attrs.back();
}

Operator &Bed::define(const char *name, int inputs, int outputs, uint32_t flags, Callback run) {
    Operator &made = operators.emplace_back();
    made.schema = vp_operator{sizeof(vp_operator), flags, name};
    made.inputs = ports(inputs);
    made.outputs = ports(outputs);
    made.run = std::move(run);
    return made;
}

Operator &Bed::define_map(const char *name, const std::function<int64_t(int64_t)> &function) {
    return define(name, 1, 1, VP_OP_CONCURRENT, [function](vp_call *call, const vp_args *args) {
        for (int32_t row = 0; row < args->rows; row++) {
            int64_t given = number_in(vp->input(call, 0, row));
            int64_t result = function(given);
            if (result < 0)
                vp->reject(call, row, "%d is unlucky", int(given));
            else
                VP_TRY(put_number(call, row, result));
        }
        return VP_OK;
    });
}

Operator &Bed::define_counter(const char *name, const Numbers &lengths) {
    struct Count {
        size_t segment;
        int64_t within, total;
    };
    auto state = std::make_shared<Count>();
    auto run = [state, lengths](vp_call *call, const vp_args *args) {
        for (int32_t i = 0; i < args->batch_size; i++) {
            if (state->segment == lengths.size()) {
                *state = Count{};
                return VP_OK;
            }
            if (state->within++ < lengths[state->segment]) {
                VP_TRY(put_number(call, VP_NO_ROW, state->total++));
            } else {
                *state = Count{state->segment + 1, 0, state->total};
                VP_TRY(vp->end_segment(call));
            }
        }
        return VP_MORE;
    };
    return define(name, 0, 1, VP_OP_EMITS_ANY | VP_OP_SEGMENTS, run);
}

template <class T, class Range> const T *const *Bed::list_of(const Range &range) {
    std::vector<const void *> &list = lists.emplace_back();
    for (const auto &each : range)
        list.push_back(&each);
    list.push_back(nullptr);
    return reinterpret_cast<const T *const *>(list.data());
}

vp_runtime *Bed::runtime() {
    if (made_runtime)
        return made_runtime;
    for (Operator &each : operators) {
        each.schema.inputs = list_of<vp_port>(each.inputs);
        each.schema.outputs = list_of<vp_port>(each.outputs);
        each.schema.attrs = list_of<vp_attr>(each.attrs);
        each.schema.data = &each;
        each.schema.run = forward<&Operator::run>;
        each.schema.flush = each.flush ? forward<&Operator::flush> : nullptr;
        each.schema.flush_epoch = each.flush_epoch ? forward<&Operator::flush_epoch> : nullptr;
        each.schema.commit = each.commit ? forward<&Operator::commit> : nullptr;
    }
    description = vp_plugin{sizeof(vp_plugin), VP_ABI_MAJOR, 0, "t"};
    description.operators = list_of<vp_operator>(operators); // each starts with its schema
    next_description = &description;
    auto entry = [](const vp_api *api) {
        vp = api;
        return next_description;
    };
    EXPECT_OK(vp_runtime_create(&runtime_config, &made_runtime, &err));
    EXPECT_OK(vp_plugin_add(made_runtime, entry, nullptr, &err));
    return made_runtime;
}

vp_graph *Bed::graph() {
    if (!made_graph)
        new_graph();
    return made_graph;
}

void Bed::new_graph() {
    vp_graph_destroy(made_graph);
    EXPECT_OK(vp_graph_create(runtime(), &made_graph, &err));
}

vp_link Bed::input(const char *name) {
    vp_link link = VP_NO_LINK;
    EXPECT_OK(vp_graph_input(graph(), name, &link, &err));
    return link;
}

vp_link Bed::add(const char *name, const std::vector<vp_link> &inputs) {
    vp_link link = VP_NO_LINK;
    EXPECT_OK(vp_graph_add(graph(), name, nullptr, 0, inputs.data(), inputs.size(), &link, &err));
    return link;
}

void Bed::start(const std::vector<vp_link> &outputs) {
    for (size_t i = 0; i < outputs.size(); i++)
        EXPECT_OK(vp_graph_output(graph(), port_names[i], outputs[i], &err));
    EXPECT_OK(vp_pipeline_create(graph(), &config, &pipe, &err));
}

void Bed::stop() {
    vp_pipeline_destroy(pipe);
    pipe = nullptr;
    new_graph();
}

vp_item *Bed::keep(vp_item *item) { return kept.emplace_back(item); }

vp_item *Bed::number(int64_t value) {
    vp_view like = vp_tensor_view(VP_I64, 0, nullptr);
    vp_item *item = nullptr;
    EXPECT_OK(vp_item_create(runtime(), &like, VP_CPU, &item, &err));
    *static_cast<int64_t *>(vp_item_view(item)->data) = value;
    return keep(item);
}

vp_op *Bed::op(const char *name, const std::vector<vp_value> &attrs) {
    vp_op *made = nullptr;
    ended =
        vp_op_create(runtime(), name, list_of<vp_value>(attrs), attrs.size(), VP_CPU, &made, &err);
    return ops.emplace_back(made);
}

void Bed::feed(const char *name, const Numbers &values) {
    std::vector<vp_item *> fed;
    for (int64_t value : values)
        fed.push_back(number(value));
    EXPECT_OK(
        vp_pipeline_feed(pipe, name, fed.data(), fed.size(), 0, VP_FOREVER, VP_NO_STREAM, &err));
}

Numbers Bed::pull() {
    vp_batch *batch;
    Numbers all;
    ended = vp_pipeline_pull(pipe, VP_FOREVER, VP_NO_STREAM, &batch, &err);
    for (int32_t row = 0; batch && row < vp_batch_rows(batch); row++)
        for (int32_t output = 0; vp_batch_items(batch, output); output++)
            all.push_back(number_in(vp_item_view(vp_batch_items(batch, output)[row])));
    vp_batch_release(batch);
    return all;
}

Numbers Bed::drain() {
    Numbers all;
    do {
        Numbers some = pull();
        all.insert(all.end(), some.begin(), some.end());
    } while (ended == VP_OK);
    return all;
}

void Bed::TearDown() {
    vp_pipeline_destroy(pipe);
    vp_graph_destroy(made_graph);
    for (vp_op *each : ops)
        vp_op_destroy(each);
    for (vp_item *each : kept)
        vp_item_release(each);
    vp_memory_stats stats{sizeof stats};
    EXPECT_EQ(vp_memory_get_stats(runtime(), VP_CPU, &stats, nullptr), VP_OK);
    EXPECT_EQ(stats.items, 0);
    EXPECT_EQ(stats.in_use, 0);
    vp_runtime_destroy(made_runtime);
}
