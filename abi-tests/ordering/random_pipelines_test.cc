// Seeded graphs of the rig's operators, with branches, in-place writes, windows, late finishes and
// steps on the CPU, at any thread count and batch size, against the same steps on plain vectors.
#include "fixture.h"
#include "random.h"

#include <deque>
#include <set>

namespace {

// A link, and the items that should pass along it.
struct Flow {
    vp_link link;
    std::vector<Numbers> items;
};

// A framework: it takes a batch as one tensor through DLPack, queues a slow read and a write, and
// lets go at once.
class Consumer {
public:
    explicit Consumer(int ordinal) : results(kMost, Memory::kDevice, ordinal), stream(ordinal) {}
    Consumer(const Consumer &) = delete;
    ~Consumer() { EXPECT_NO_THROW(stream.wait()); }

    // False if the items are not all on its GPU.
    bool take(const Items &items, const std::vector<Numbers> &numbers) {
        std::vector<vp_item *> rows;
        for (const Item &item : items)
            if (device(item) == VP_CUDA(stream.ordinal))
                rows.push_back(item.get());
        int count = int(items.size()) * kLength;
        if (rows.size() < items.size() || expected.size() + count > kMost)
            return false;
        vp_item *stacked = nullptr;
        DLManagedTensorVersioned *tensor = nullptr;
        MUST(vp_item_stack, rows.data(), int32_t(rows.size()), stream, &stacked);
        MUST(vp_dlpack_export, own(stacked).get(), stream, &tensor);
        auto *batch = static_cast<uint32_t *>(tensor->dl_tensor.data);
        stream.launch({results.data + expected.size(), batch, nullptr, count, 0, 200});
        stream.launch({batch, nullptr, nullptr, count, 0xbad});
        tensor->deleter(tensor);
        for (const Numbers &row : numbers)
            for (uint32_t number : mix(row))
                expected.push_back(number);
        return true;
    }

    void check() const { EXPECT_EQ(stream.download(results.data, expected.size()), expected); }

private:
    static constexpr size_t kMost = size_t{256} * kLength;
    Memory results;
    Stream stream;
    Numbers expected;
};

class RandomGraph {
public:
    RandomGraph(const Runtime &owner, int seed) : runtime(owner), graph(owner), dice(seed) {
        std::string shape =
            " count=" + std::to_string(count) + " segment=" + std::to_string(segment);
        flows.push_back(
            {is_fed ? graph.input("x") : add("source" + shape, {}), source_items(count)});
        for (int steps = 1 + dice.below(7); steps > 0; steps--)
            dice.one_in(4) ? add_chain() : add_any();
        outputs.push_back(flows.back());
        if (!drops_rows && dice.one_in(4))
            outputs[0] = {add("sum", {outputs[0].link}), sum(outputs[0].items, segment)};
        else
            while (dice.one_in(2))
                outputs.push_back(any_flow());
        for (const Flow &output : outputs)
            graph.output(output.link);
    }

    void run() {
        int ordinal = dice.below(gpu::count());
        std::string device = dice.one_in(8) ? "cpu" : "cuda:" + std::to_string(ordinal);
        int threads = 1 + dice.below(4);
        int batch_size = 1 + dice.below(6);
        SCOPED_TRACE(description + device + ", " + std::to_string(threads) +
                     " threads, batches of " + std::to_string(batch_size));
        Consumer consumer(ordinal);
        Pipeline pipeline(graph, device.c_str(), threads, batch_size,
                          drops_rows ? VP_PIPELINE_SKIP_FAILED : 0);
        for (int epochs = is_fed ? 1 + dice.below(3) : 1; epochs > 0; epochs--) {
            if (is_fed)
                feed(pipeline, ordinal);
            check_epoch(pipeline, consumer);
        }
        consumer.check();
    }

private:
    const Flow &any_flow() { return flows[dice.below(flows.size())]; }

    vp_link add(const std::string &text, const std::vector<vp_link> &inputs) {
        std::string attrs = dice.one_in(2) ? " delay=60" : "";
        description += std::to_string(flows.size()) + " = " + text + testing::PrintToString(inputs);
        if (drops_rows && !inputs.empty() && dice.one_in(3))
            attrs += reject(dice.below(count)).attr();
        description += "; ";
        return graph.add("rig." + text + attrs, inputs);
    }

    const Hook &reject(int index) {
        description += " rejects " + std::to_string(index);
        rejected.insert(index);
        return hooks.emplace_back([index](const rig_event &event) {
            if (event.stage != RIG_RUN || event.index != index)
                return VP_OK;
            event.api->reject(event.call, event.row, "bad");
            return VP_MORE;
        });
    }

    void add_node(const std::string &name, const Flow &a, const Flow &b) {
        std::vector<vp_link> inputs = {a.link, b.link};
        inputs.resize(name == "join" ? 2 : 1);
        Flow flow = {add(name, inputs)};
        for (int i = 0; i < count; i++) {
            int previous = i % segment == 0 ? i : i - 1;
            int next = (i + 1) % segment == 0 || i + 1 == count ? i : i + 1;
            if (name == "join")
                flow.items.push_back(mix(a.items[i], b.items[i]));
            else if (name == "window")
                flow.items.push_back(mix(a.items[previous], a.items[next]));
            else
                flow.items.push_back(name == "view" ? a.items[i] : mix(a.items[i]));
        }
        flows.push_back(flow);
    }

    void add_any() {
        // A window's neighbours depend on where rows are dropped, which is not modelled here.
        const char *const names[] = {"mix", "host", "later", "update", "update", "join", "window"};
        const char *name = names[dice.below(std::size(names) - drops_rows)];
        const Flow &a = dice.one_in(2) ? flows.back() : any_flow();
        add_node(name, a, any_flow());
    }

    // Long enough for the runtime to run it as one task, and to replay its launches.
    void add_chain() {
        const char *const others[] = {"update", "async", "async", "view", "view"};
        for (int nodes = 2 + dice.below(7); nodes > 0; nodes--)
            add_node(dice.one_in(4) ? others[dice.below(std::size(others))] : "mix", flows.back(),
                     flows.back());
    }

    void check_epoch(const Pipeline &pipeline, Consumer &consumer) {
        std::deque<int> rows;
        for (int row = 0; row < int(outputs[0].items.size()); row++)
            if (!rejected.count(row))
                rows.push_back(row);
        for (std::vector<Items> batch; !(batch = pipeline.pull_all()).empty(); batch.clear()) {
            for (size_t output = 0; output < outputs.size(); output++) {
                std::vector<Numbers> expected;
                for (size_t i = 0; i < batch[0].size(); i++)
                    expected.push_back(outputs[output].items[rows.at(i)]);
                consume(batch[output], expected, consumer);
            }
            rows.erase(rows.begin(), rows.begin() + int(batch[0].size()));
        }
        EXPECT_EQ(rows.size(), 0);
    }

    // In one feed. What is not borrowed is overwritten straight afterwards.
    void feed(const Pipeline &pipeline, int ordinal) {
        Stream stream(ordinal);
        Items items;
        std::vector<vp_item *> pointers;
        for (int i = 0; i < count; i++) {
            bool is_on_host = dice.one_in(3);
            items.push_back(is_on_host ? runtime.make(source_item(i))
                                       : runtime.create(kLength, VP_CUDA(ordinal)));
            if (!is_on_host)
                fill(items[i], i, stream, 30);
            vp_value index = vp_int("index", i);
            MUST(vp_item_set_prop, items[i].get(), &index);
            pointers.push_back(items[i].get());
        }
        bool borrows = dice.one_in(2);
        MUST(vp_pipeline_feed, pipeline, "x", pointers.data(), count, borrows ? VP_FEED_BORROW : 0,
             VP_FOREVER, stream);
        pipeline.end();
        for (int i = 0; i < count && !borrows; i++)
            scribble(items[i]);
    }

    static void scribble(const Item &item) {
        if (device(item) != VP_CPU) {
            fill(item, 0xbad, Stream(device(item) - 1));
            return;
        }
        MUST(vp_item_take, item.get(), VP_WRITE, VP_NO_STREAM);
        std::fill_n(data(item), kLength, 0xbad);
    }

    // A consumer may write to what it is given, which must harm nothing still in the pipeline.
    void consume(const Items &items, const std::vector<Numbers> &expected, Consumer &consumer) {
        if (dice.one_in(2) && consumer.take(items, expected))
            return;
        for (size_t i = 0; i < items.size(); i++) {
            EXPECT_EQ(read(items[i]), expected[i]);
            if (dice.one_in(2)) {
                vp_item *tensor = nullptr;
                MUST(vp_item_as_tensor, items[i].get(), VP_NO_STREAM, &tensor);
                scribble(own(tensor));
            }
        }
    }

    const Runtime &runtime;
    Graph graph;
    Dice dice;
    bool is_fed = dice.one_in(3);
    bool drops_rows = dice.one_in(4);
    int count = 1 + dice.below(24);
    int segment = is_fed ? count : 1 + dice.below(12);
    std::vector<Flow> flows, outputs;
    std::deque<Hook> hooks;
    std::set<int> rejected;
    std::string description;
};

using RandomPipelines = OnGpu;

TEST_F(RandomPipelines, GiveWhatOneStepAtATimeGives) {
    Seeds seeds;
    Runtime runtime;
    for (int seed = seeds.first; seed < seeds.first + seeds.count / 10; seed++) {
        if (sim)
            sim->reset(seed);
        EXPECT_NO_THROW(RandomGraph(runtime, seed).run());
        ASSERT_FALSE(HasFailure() || gpu::stats().reports) << "seed " << seed;
    }
}

// Whether a graph fits depends on the schedule. If it does not, that must be an error.
TEST_F(RandomPipelines, UnderATightCapAreRightOrSaySo) {
    Seeds seeds;
    int fitted = 0;
    for (int seed = seeds.first; seed < seeds.first + seeds.count / 200 + 5; seed++) {
        if (sim)
            sim->reset(seed);
        int64_t cap = (20 + seed % 40) * kLength * sizeof(uint32_t);
        Runtime runtime({.host_cap = cap, .device_cap = cap});
        Error error = error_of([&] { RandomGraph(runtime, seed).run(); });
        EXPECT_TRUE(error.code == VP_OK || contains(error.what(), "the cap")) << error.what();
        ASSERT_FALSE(HasFailure() || gpu::stats().reports) << "seed " << seed;
        fitted += error.code == VP_OK;
    }
    EXPECT_GT(fitted, 0);
}

} // namespace
