// Seeded programs of host calls over several streams and every device. Each step is also done at
// once on plain vectors, and whatever the program reads must equal what that gave.
#include "fixture.h"
#include "random.h"

#include <algorithm>

namespace {

constexpr int kSteps = 40;
constexpr int kStreamsPerDevice = 3;
constexpr int kProgramsPerRuntime = 100;
constexpr int kDelay = 40; // microseconds

// An item, and what it should hold. Views share `storage`.
struct Value {
    struct Storage {
        Numbers numbers;
        bool is_lent = false; // an outsider may be reading it, unknown to vp: no more writes
    };

    Value(Item held, Numbers numbers)
        : item(std::move(held)), storage(new Storage{std::move(numbers)}) {}

    Numbers expected() const {
        Numbers numbers(length(item));
        for (int i = 0; i < length(item); i++)
            numbers[i] = storage->numbers[first + i * step];
        return numbers;
    }

    bool is_writable() const {
        return !storage->is_lent && !(vp_item_view(item.get())->flags & VP_VIEW_READ_ONLY);
    }

    void expect(const Numbers &numbers) const {
        for (int i = 0; i < length(item); i++)
            storage->numbers[first + i * step] = numbers[i];
    }

    Item item;
    std::shared_ptr<Storage> storage;
    int first = 0;
    int step = 1;
};

struct Operators {
    Operators(const Runtime &runtime, int32_t device)
        : mix(runtime, "rig.mix salt=1" + slow, device),
          later(runtime, "rig.later salt=1" + slow, device),
          update(runtime, "rig.update salt=2" + slow, device),
          join(runtime, "rig.join salt=3" + slow, device),
          upper_half(runtime, "rig.view first=8 length=8", device),
          backwards(runtime, "rig.view first=15 length=8 step=-2", device) {}

    std::string slow = " delay=" + std::to_string(kDelay);
    Op mix, later, update, join, upper_half, backwards;
};

// A device's streams, and the memory that another library hands to vp there.
struct Outside {
    static constexpr int kSlots = 4 * kSteps;

    explicit Outside(int ordinal) : memory(size_t{kSlots} * kLength, Memory::kDevice, ordinal) {
        for (auto &stream : streams)
            stream = std::make_unique<Stream>(ordinal);
        for (int slot = 0; slot < kSlots; slot++)
            free_slots.push_back(memory.data + slot * kLength);
    }

    Memory memory;
    std::vector<uint32_t *> free_slots;
    std::unique_ptr<Stream> streams[kStreamsPerDevice];
};

// What lasts from one program to the next, so that pools are warm and hold pending work.
struct World {
    World() {
        for (int32_t device = 0; device < devices; device++)
            operators.emplace_back(runtime, device);
        for (int ordinal = 0; ordinal < gpu::count(); ordinal++)
            outside.push_back(std::make_unique<Outside>(ordinal));
    }

    int32_t devices = 1 + gpu::count();
    std::vector<std::unique_ptr<Outside>> outside;
    Memory results{size_t{kSteps} * 2 * kLength, Memory::kPinned};
    Runtime runtime;
    std::vector<Operators> operators;
};

class Program {
public:
    Program(World &shared, int seed) : world(shared), dice(seed) {}

    void run() {
        using P = Program;
        static constexpr void (P::*kinds[])() = {
            &P::create,  &P::import,     &P::call,           &P::call,          &P::call_into,
            &P::update,  &P::view,       &P::transfer,       &P::copy,          &P::stack,
            &P::write,   &P::read_later, &P::read_later,     &P::read_now,      &P::export_it,
            &P::release, &P::release,    &P::replace_stream, &P::collect_rarely};
        for (int step = 0; step < kSteps; step++)
            (this->*(values.empty() ? &P::create : kinds[dice.below(std::size(kinds))]))();
        for (const Value &value : values)
            EXPECT_EQ(read(value.item), value.expected());
        values.clear();
        for (int ordinal = 0; ordinal < gpu::count(); ordinal++) {
            gpu::Context context(ordinal);
            gpu::check(gpu::host.CtxSynchronize());
        }
        EXPECT_EQ(Numbers(world.results.data, world.results.data + results.size()), results);
    }

private:
    // ---- Choices

    Value any_value() { return values[dice.below(values.size())]; }
    int32_t any_device() { return dice.below(world.devices); }
    int32_t any_gpu() { return VP_CUDA(dice.below(gpu::count())); }
    int any_delay() { return dice.below(3) * kDelay; }

    // Usually where the value lies.
    int32_t device_for(const Value &value) {
        return dice.one_in(4) ? any_device() : device(value.item);
    }

    Value value_as_long_as(const Value &like) {
        Value other = any_value();
        return length(other.item) == length(like.item) ? other : like;
    }

    std::unique_ptr<Stream> &stream_on(int32_t device) {
        return world.outside[device - 1]->streams[dice.below(kStreamsPerDevice)];
    }

    // For a call on `device`, whose data may come from `source`.
    vp_stream stream_for(int32_t device, int32_t source = VP_CPU) {
        device = device == VP_CPU ? source : device;
        if (device == VP_CPU || dice.one_in(3))
            return VP_NO_STREAM;
        return dice.one_in(8) ? nullptr : vp_stream(*stream_on(device));
    }

    // ---- Steps

    void create() {
        Value value(world.runtime.create(kLength, any_device()), Numbers(kLength));
        overwrite(value);
        values.push_back(value);
    }

    void import() {
        int32_t device = any_gpu();
        std::vector<uint32_t *> &slots = world.outside[device - 1]->free_slots;
        if (slots.empty())
            return;
        uint32_t *slot = slots.back();
        slots.pop_back();
        uint32_t salt = dice.below(1000);
        const Stream &stream = *stream_on(device);
        stream.launch({slot, nullptr, nullptr, kLength, salt, any_delay()});
        auto *tensor = foreign_tensor(slot, kLength, device, [&slots, slot] {
            if (sim)
                sim->host_access(slot, kLength * sizeof *slot, 1);
            slots.push_back(slot);
        });
        vp_item *item = nullptr;
        MUST(vp_dlpack_import, world.runtime, tensor, stream, &item);
        values.emplace_back(own(item), source_item(salt));
    }

    void call() {
        Value a = any_value();
        int32_t where = device_for(a);
        const Operators &ops = world.operators[where];
        if (dice.one_in(2)) {
            Value b = value_as_long_as(a);
            values.emplace_back(ops.join({a.item, b.item}, stream_for(where)),
                                mix(a.expected(), b.expected(), 3));
        } else {
            const Op &op = dice.one_in(50) ? ops.later : ops.mix;
            values.emplace_back(op({a.item}, stream_for(where, device(a.item))),
                                mix(a.expected(), 1));
        }
    }

    void call_into() {
        Value from = any_value();
        Value to = value_as_long_as(from);
        if (!to.is_writable() || to.storage == from.storage)
            return;
        int32_t where = device_for(to);
        world.operators[where].mix({from.item}, stream_for(where), to.item);
        to.expect(mix(from.expected(), 1));
    }

    void update() {
        Value value = any_value();
        if (!value.is_writable())
            return;
        int32_t where = device(value.item);
        world.operators[where].update({value.item}, stream_for(where));
        value.expect(mix(value.expected(), 2));
    }

    void view() {
        Value value = any_value();
        if (length(value.item) != kLength)
            return;
        int32_t where = device(value.item);
        bool is_backwards = dice.one_in(2) && VP_HAVE_KERNELS; // a GPU gathers with a kernel
        const Operators &ops = world.operators[where];
        value.item =
            (is_backwards ? ops.backwards : ops.upper_half)({value.item}, stream_for(where));
        value.first = is_backwards ? 15 : 8;
        value.step = is_backwards ? -2 : 1;
        values.push_back(value);
    }

    void transfer() {
        Value value = any_value();
        int32_t to = any_device();
        values.emplace_back(clone(value.item, to, stream_for(to, device(value.item))),
                            value.expected());
    }

    void copy() {
        Value from = any_value();
        Value to = value_as_long_as(from);
        if (!to.is_writable() || to.storage == from.storage)
            return;
        MUST(vp_item_copy, to.item.get(), from.item.get(),
             stream_for(device(to.item), device(from.item)));
        to.expect(from.expected());
    }

    void stack() {
        Value a = any_value();
        Value b = value_as_long_as(a);
        if (device(a.item) != device(b.item) || device(a.item) == VP_CPU)
            return;
        vp_item *rows[] = {a.item.get(), b.item.get()};
        vp_item *stacked = nullptr;
        MUST(vp_item_stack, rows, 2, stream_for(device(a.item)), &stacked);
        Numbers both = a.expected();
        for (uint32_t number : b.expected())
            both.push_back(number);
        read_on_stream({own(stacked), both}, true);
    }

    void write() {
        Value value = any_value();
        if (value.is_writable())
            overwrite(value);
    }

    void read_now() {
        Value value = any_value();
        EXPECT_EQ(read(value.item), value.expected());
    }

    void read_later() {
        Value value = any_value();
        if (device(value.item) != VP_CPU && value.step == 1)
            read_on_stream(value, !dice.one_in(4));
    }

    // The consumer lets go while its work is still queued, as frameworks do.
    void export_it() {
        Value value = any_value();
        if (value.storage->is_lent)
            return;
        int32_t where = device(value.item) == VP_CPU ? any_gpu() : device(value.item);
        const Stream &stream = *stream_on(where);
        DLManagedTensorVersioned *tensor = nullptr;
        MUST(vp_dlpack_export, value.item.get(), stream, &tensor);
        auto *numbers = static_cast<uint32_t *>(tensor->dl_tensor.data);
        int ordinal = 0;
        bool is_reachable = gpu::cu.PointerGetAttribute(&ordinal, CU_POINTER_ORDINAL, numbers) == 0;
        if (is_reachable) {
            queue_check(numbers, value.expected(), stream);
            value.storage->is_lent |= !(tensor->flags & DLPACK_FLAG_BITMASK_IS_COPIED);
        }
        tensor->deleter(tensor);
    }

    void release() { values.erase(values.begin() + dice.below(values.size())); }

    void replace_stream() {
        int32_t device = any_gpu();
        std::unique_ptr<Stream> &stream = stream_on(device);
        stream.reset();
        stream =
            std::make_unique<Stream>(device - 1, dice.one_in(4) ? 0 : CU_STREAM_IS_NON_BLOCKING);
    }

    void collect_rarely() {
        if (dice.one_in(sim ? 4 : 40))
            world.runtime.collect(dice.below(4));
    }

    // ---- Parts of steps

    void overwrite(const Value &value) {
        uint32_t salt = dice.below(1000);
        Numbers numbers = source_item(salt, length(value.item));
        value.expect(numbers);
        if (device(value.item) != VP_CPU) {
            fill(value.item, salt, *stream_on(device(value.item)), any_delay());
            return;
        }
        MUST(vp_item_take, value.item.get(), VP_WRITE, VP_NO_STREAM);
        if (sim)
            sim->host_access(data(value.item), numbers.size() * sizeof(uint32_t), 1);
        std::copy(numbers.begin(), numbers.end(), data(value.item));
        vp_item_give_back(value.item.get(), VP_WRITE, VP_NO_STREAM);
    }

    void read_on_stream(const Value &value, bool gives_back) {
        const Stream &stream = *stream_on(device(value.item));
        MUST(vp_item_take, value.item.get(), VP_READ, stream);
        queue_check(data(value.item), value.expected(), stream);
        if (gives_back)
            vp_item_give_back(value.item.get(), VP_READ, stream);
        else
            value.storage->is_lent = true;
    }

    void queue_check(const uint32_t *numbers, const Numbers &expected, const Stream &stream) {
        stream.launch({world.results.data + results.size(), numbers, nullptr, int(expected.size()),
                       0, any_delay()});
        for (uint32_t number : mix(expected))
            results.push_back(number);
    }

    World &world;
    Dice dice;
    std::vector<Value> values;
    Numbers results; // what world.results should come to hold
};

using RandomCalls = OnGpu;

TEST_F(RandomCalls, GiveWhatOneStepAtATimeGives) {
    Seeds seeds;
    std::unique_ptr<World> world;
    for (int seed = seeds.first; seed < seeds.first + seeds.count; seed++) {
        if (sim)
            sim->reset(seed);
        if (!world || seed % kProgramsPerRuntime == 0) {
            world.reset();
            world = std::make_unique<World>();
        }
        EXPECT_NO_THROW(Program(*world, seed).run());
        ASSERT_FALSE(HasFailure() || gpu::stats().reports)
            << "seed " << seed
            << "; run again with VP_FIRST_SEED=" << seed - seed % kProgramsPerRuntime;
    }
}

} // namespace
