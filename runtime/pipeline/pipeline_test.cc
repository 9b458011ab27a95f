#include "bed.h"

#include <atomic>
#include <chrono>
#include <mutex>
#include <random>
#include <set>
#include <thread>
#include <utility>

namespace {

using Pipeline = Bed;

void nap(int microseconds) { std::this_thread::sleep_for(std::chrono::microseconds(microseconds)); }

vp_status pass_on(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++)
        VP_TRY(vp->emit(call, 0, row, vp->input(call, 0, row)->item, nullptr));
    return VP_OK;
}

vp_status add_inputs(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++)
        VP_TRY(put_number(call, row,
                          number_in(vp->input(call, 0, row)) + number_in(vp->input(call, 1, row))));
    return VP_OK;
}

// Writes each row's neighbours as digits in base 100, with 99 for one that is missing.
vp_status spell_window(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        int64_t digits = 0;
        for (int32_t offset = -1; offset <= 2; offset++) {
            const vp_view *neighbour = vp->input(call, 0, row + offset);
            digits = digits * 100 + (neighbour ? number_in(neighbour) : 99);
        }
        VP_TRY(put_number(call, row, digits));
    }
    return VP_OK;
}

// Runs `check` with seeded choices of threads, batch size and prefetch.
void for_settings(vp_pipeline_config &config, const std::function<void()> &check) {
    std::mt19937 random(7);
    for (int i = 0; i < 40 && !testing::Test::HasFailure(); i++) {
        config.threads = 1 + int(random() % 8);
        config.batch_size = 1 + int(random() % (i % 2 ? 4 : 40));
        config.prefetch = 1 + int(random() % 3);
        SCOPED_TRACE(testing::Message()
                     << config.threads << " threads, batch " << config.batch_size);
        check();
    }
}

TEST_F(Pipeline, KeepsOrderAndFillsBatchesAcrossSegments) {
    define_counter("count", {3, 0, 50, 7});
    define_map("slow", [](int64_t x) { return nap(int(x * 37 % 5) * 20), 2 * x; });
    define_map("halve", [](int64_t x) { return x / 2; });
    for_settings(config, [&] {
        start({add("t.halve", {add("t.slow", {add("t.count")})})});
        Numbers all;
        for (Numbers some; !(some = pull()).empty();
             all.insert(all.end(), some.begin(), some.end()))
            EXPECT_EQ(some.size(), std::min<size_t>(config.batch_size, 60 - all.size()));
        EXPECT_EQ(all, count_to(60));
        EXPECT_EQ(ended, VP_END);
        pull();
        EXPECT_EQ(ended, VP_END);
        stop();
    });
}

TEST_F(Pipeline, WindowsStopAtSegmentsAndPassOverDroppedRows) {
    define_counter("count", {4, 1, 2});
    define_map("drop", [](int64_t x) { return x == 2 ? -1 : x; });
    Operator &window = define("window", 1, 1, VP_OP_CONCURRENT, spell_window);
    window.schema.window_before = 1;
    window.schema.window_after = 2;
    config.flags = VP_PIPELINE_SKIP_FAILED;
    for_settings(config, [&] {
        start({add("t.window", {add("t.drop", {add("t.count")})})});
        EXPECT_EQ(drain(), (Numbers{99000103, 10399, 1039999, 99049999, 99050699, 5069999}));
        stop();
    });
}

TEST_F(Pipeline, FlushesEachSegmentOnceEvenAnEmptyOrUnendedOneAndThenTheEpoch) {
    define_counter("count", {3, 0, 2});
    for (const char *name : {"sum", "sum_again"}) {
        auto total = std::make_shared<int64_t>(0);
        auto &sum = define(name, 1, 1, VP_OP_EMITS_ANY, [=](vp_call *call, const vp_args *args) {
            for (int32_t row = 0; row < args->rows; row++)
                *total += number_in(vp->input(call, 0, row));
            return VP_OK;
        });
        sum.flush = [=](vp_call *call, const vp_args *) {
            return put_number(call, VP_NO_ROW, std::exchange(*total, 0) + 100);
        };
        sum.flush_epoch = [](vp_call *call, const vp_args *) {
            return put_number(call, VP_NO_ROW, 200);
        };
    }
    for_settings(config, [&] {
        start({add("t.sum", {add("t.count")})});
        EXPECT_EQ(drain(), (Numbers{103, 100, 107, 200}));
        stop();
        // The first sum's 200 follows its last segment's end.
        start({add("t.sum_again", {add("t.sum", {add("t.count")})})});
        EXPECT_EQ(drain(), (Numbers{203, 200, 207, 300, 200}));
        stop();
    });
}

TEST_F(Pipeline, ABranchThatHoldsEverythingBackDoesNotDeadlockItsSibling) {
    Numbers held;
    define_counter("count", {500});
    define("hold", 1, 1, VP_OP_EMITS_ANY, [&](vp_call *call, const vp_args *args) {
        for (int32_t row = 0; row < args->rows; row++)
            held.push_back(number_in(vp->input(call, 0, row)));
        return VP_OK;
    }).flush = [&](vp_call *call, const vp_args *) {
        for (; !held.empty(); held.pop_back())
            VP_TRY(put_number(call, VP_NO_ROW, held.back()));
        return VP_OK;
    };
    define("add", 2, 1, VP_OP_CONCURRENT, add_inputs);
    for_settings(config, [&] {
        vp_link counted = add("t.count");
        start({add("t.add", {counted, add("t.hold", {counted})})});
        EXPECT_EQ(drain(), Numbers(500, 499));
        stop();
    });
}

TEST_F(Pipeline, ADroppedRowLeavesEveryBranchAndIsReportedOnce) {
    Numbers written;
    define_counter("count", {3, 3});
    define_map("drop", [](int64_t x) { return x % 3 == 1 ? -1 : 10 * x; });
    define_map("also_drop", [](int64_t x) { return x == 5 ? -1 : x; });
    define("write", 1, 0, 0, [&](vp_call *call, const vp_args *args) {
        for (int32_t row = 0; row < args->rows; row++)
            written.push_back(number_in(vp->input(call, 0, row)));
        return VP_OK;
    }).commit = [](vp_call *, const vp_args *) { return VP_OK; };
    config.flags = VP_PIPELINE_SKIP_FAILED;
    for_settings(config, [&] {
        written.clear();
        vp_link counted = add("t.count");
        add("t.write", {counted});
        add("t.also_drop", {counted}); // leads nowhere
        start({counted, add("t.drop", {counted})});
        EXPECT_EQ(drain(), (Numbers{0, 0, 2, 20, 3, 30}));
        EXPECT_EQ(written, (Numbers{0, 2, 3}));
        std::multiset<std::string> reports;
        while (vp_item *report = vp_pipeline_next_failure(pipe))
            reports.insert(vp_item_prop(keep(report), "error")->s);
        EXPECT_EQ(reports,
                  (std::multiset<std::string>{"1 is unlucky", "4 is unlucky", "5 is unlucky"}));
        stop();
    });
}

// Its output is made before the row is found bad, and the row is rejected at any of three moments.
TEST_F(Pipeline, AnOperatorThatEmitsFreelyMayRejectARowAtAnyMoment) {
    enum Moment { kFirst, kInTurn, kLast } moment = kFirst;
    int32_t next = 0;
    define_counter("count", {9});
    define("free", 1, 1, VP_OP_EMITS_ANY, [&](vp_call *call, const vp_args *args) {
        auto reject = [&](int32_t from, int32_t to) {
            for (int32_t row = from; row < to; row++)
                if (number_in(vp->input(call, 0, row)) % 3 == 2)
                    vp->reject(call, row, "bad");
        };
        reject(0, moment == kFirst && next == 0 ? args->rows : 0);
        int32_t start = next;
        for (; next < std::min(start + 4, args->rows); next++) {
            VP_TRY(put_number(call, next, 10 * number_in(vp->input(call, 0, next))));
            reject(next, moment == kInTurn ? next + 1 : 0);
        }
        reject(start, moment == kLast ? next : 0);
        next %= args->rows;
        return next ? VP_MORE : VP_OK;
    });
    for (Moment each : {kFirst, kInTurn, kLast}) {
        moment = each;
        for_settings(config, [&] {
            config.flags = VP_PIPELINE_SKIP_FAILED;
            vp_link counted = add("t.count");
            start({counted, add("t.free", {counted})});
            EXPECT_EQ(drain(), (Numbers{0, 0, 1, 10, 3, 30, 4, 40, 6, 60, 7, 70})) << each;
            stop();
        });
    }
    config.flags = 0;
    start({add("t.free", {add("t.count")})});
    EXPECT_EQ(drain(), (Numbers{0, 10}));
    EXPECT_FAILS(ended, VP_ERR_INPUT, "bad");
}

TEST_F(Pipeline, ACommitIsToldItsEpochAndOnlyAFreeOperatorMaySkip) {
    Numbers epochs;
    define("write", 1, 1, 0, pass_on).commit = [&](vp_call *, const vp_args *args) {
        return epochs.push_back(args->epoch), VP_OK;
    };
    define("skip", 1, 1, 0,
           [](vp_call *call, const vp_args *) { return vp->skip(call, 0, nullptr, "no"), VP_OK; });
    start({add("t.write", {input("x")})});
    for (int epoch = 0; epoch < 3; epoch++) {
        feed("x", {1});
        ASSERT_OK(vp_pipeline_finish(pipe, VP_FOREVER, VP_NO_STREAM, &err));
    }
    EXPECT_EQ(epochs, count_to(3));
    vp_pipeline_cancel(pipe);
    EXPECT_EQ(vp_pipeline_finish(pipe, VP_FOREVER, VP_NO_STREAM, &err), VP_ERR_CANCELLED);
    vp_item *item = number(1), *out = nullptr;
    EXPECT_FAILS(vp_op_call(op("t.skip"), 1, &item, &out, VP_NO_STREAM, &err), VP_ERR_PLUGIN,
                 "use `reject`");
}

TEST_F(Pipeline, ARowThatHasBeenWrittenIsNotDroppedFromLaterFilesOnly) {
    define_counter("count", {5});
    define_map("drop", [](int64_t x) { return x == 2 ? -1 : x; });
    define("write", 1, 1, 0, pass_on).commit = [](vp_call *, const vp_args *) { return VP_OK; };
    config.flags = VP_PIPELINE_SKIP_FAILED;
    start({add("t.drop", {add("t.write", {add("t.count")})})});
    EXPECT_EQ(drain(), count_to(2));
    EXPECT_FAILS(ended, VP_ERR_INPUT, "2 is unlucky; the item cannot be dropped, since t.write");
}

TEST_F(Pipeline, AFailureComesAfterTheRowsBeforeItAndNothingIsCommitted) {
    bool is_committed = false;
    define_counter("count", {100});
    define_map("early", [](int64_t x) { return x == 40 ? -1 : x; });
    define_map("late", [](int64_t x) { return x == 21 ? -1 : x; });
    define("write", 1, 1, 0, pass_on).commit = [&](vp_call *, const vp_args *) {
        is_committed = true;
        return VP_OK;
    };
    for_settings(config, [&] {
        start({add("t.write", {add("t.late", {add("t.early", {add("t.count")})})})});
        EXPECT_EQ(drain(), count_to(21));
        EXPECT_FAILS(ended, VP_ERR_INPUT, "t.late: 21 is unlucky (item 21)");
        EXPECT_FALSE(is_committed);
        vp_pipeline_destroy(std::exchange(pipe, nullptr));
        new_graph();
        // The counter was cut short; run it out, so that it starts from 0 again.
        start({add("t.count")});
        drain();
        stop();
    });
}

TEST_F(Pipeline, FinishingCommitsEveryEpochThatWasFedAndNoOther) {
    Numbers written;
    define("write", 2, 1, 0, [&](vp_call *call, const vp_args *args) {
        for (int32_t row = 0; row < args->rows; row++)
            written.push_back(number_in(vp->input(call, 0, row)));
        return pass_on(call, args);
    }).commit = [&](vp_call *, const vp_args *) { return written.push_back(-1), VP_OK; };
    auto is_uncommitted = [&] {
        vp_pipeline_stats stats{sizeof stats};
        return vp_pipeline_get_stats(pipe, &stats, &err) == VP_OK && stats.is_uncommitted;
    };
    for_settings(config, [&] {
        written.clear();
        start({add("t.write", {input("a"), input("b")})});
        EXPECT_TRUE(is_uncommitted());
        feed("a", {1, 2});
        feed("b", {0, 0});
        ASSERT_OK(vp_pipeline_end(pipe, nullptr, &err));
        feed("a", {3});
        ASSERT_OK(vp_pipeline_end(pipe, "a", &err));
        feed("b", {0});
        for (int again = 0; again < 2; again++) {
            ASSERT_OK(vp_pipeline_finish(pipe, VP_FOREVER, VP_NO_STREAM, &err));
            EXPECT_EQ(written, (Numbers{1, 2, -1, 3, -1}));
            EXPECT_FALSE(is_uncommitted());
        }
        feed("a", {4});
        EXPECT_TRUE(is_uncommitted());
        EXPECT_FAILS(vp_pipeline_finish(pipe, VP_FOREVER, VP_NO_STREAM, &err), VP_ERR_INPUT,
                     "ended");
        vp_pipeline_cancel(pipe);
        EXPECT_FALSE(is_uncommitted());
        stop();
    });
}

TEST_F(Pipeline, FinishingAnEndlessSourceTimesOutOrIsInterrupted) {
    define_counter("count", {INT64_MAX});
    config.interrupted = [](void *) { return 1; };
    start({add("t.count")});
    EXPECT_FAILS(vp_pipeline_finish(pipe, 5, VP_NO_STREAM, &err), VP_ERR_TIMEOUT, "5 ms");
    EXPECT_FAILS(vp_pipeline_finish(pipe, VP_FOREVER, VP_NO_STREAM, &err), VP_ERR_CANCELLED,
                 "interrupted");
}

TEST_F(Pipeline, CallsThatFinishLaterAndOutOfOrderComeOutInOrder) {
    std::mutex lock;
    std::vector<std::thread> threads;
    std::atomic<int> pending{0};
    std::atomic<int> most{0};
    define_counter("count", {40});
    define("same", 1, 1, VP_OP_CONCURRENT, pass_on);
    auto later = [&](vp_call *call, const vp_args *args) {
        most = std::max<int>(most, ++pending);
        std::lock_guard<std::mutex> guard(lock);
        threads.emplace_back([&, call, args] {
            nap(int(3 - args->position % 3) * 500);
            vp_status status = vp->resume_call(call);
            pending--;
            vp->finish(call, status == VP_OK ? pass_on(call, args) : status, nullptr);
        });
        return VP_PENDING;
    };
    define("later", 1, 1, 0, later).schema.max_pending = 3;
    define("whenever", 1, 1, VP_OP_CONCURRENT, later).schema.max_pending = 1;
    config.batch_size = config.threads = 1;
    for (auto [name, limit] : {std::pair{"t.later", 3}, {"t.whenever", 1}}) {
        start({add(name, {add("t.same", {add("t.count")})})});
        EXPECT_EQ(drain(), count_to(40));
        EXPECT_EQ(most.exchange(0), limit) << name;
        stop();
    }
    for (std::thread &thread : threads)
        thread.join();
}

TEST_F(Pipeline, APullGivesWhatThereIsAndAnEndlessWaitIsAnError) {
    define_map("double", [](int64_t x) { return 2 * x; });
    config.batch_size = 4;
    start({add("t.double", {input("x")})});
    pull();
    EXPECT_FAILS(ended, VP_ERR_STALLED, "feed or end 'x'");
    vp_batch *batch;
    EXPECT_FAILS(vp_pipeline_pull(pipe, 5, VP_NO_STREAM, &batch, &err), VP_ERR_TIMEOUT, "5 ms");
    for (int epoch = 0; epoch < 3; epoch++) {
        feed("x", {1, 2, 3, 4, 5});
        EXPECT_EQ(pull(), (Numbers{2, 4, 6, 8}));
        EXPECT_EQ(pull(), Numbers{10});
        feed("x", {6});
        ASSERT_OK(vp_pipeline_end(pipe, nullptr, &err));
        EXPECT_EQ(drain(), Numbers{12});
        EXPECT_EQ(ended, VP_END);
    }
    EXPECT_FAILS(vp_pipeline_end(pipe, "y", &err), VP_ERR_USAGE, "did you mean 'x'");
}

TEST_F(Pipeline, AFeedThatNothingCanRelieveIsAnErrorAndLosesNothing) {
    start({input("x")});
    vp_item *item = number(7);
    size_t fed = 0;
    while (vp_pipeline_feed(pipe, "x", &item, 1, 0, VP_FOREVER, VP_NO_STREAM, &err) == VP_OK)
        ASSERT_LT(++fed, 100000U);
    EXPECT_FAILS(err.code, VP_ERR_STALLED, "pull some results");
    EXPECT_EQ(drain(), Numbers(fed, 7));
}

TEST_F(Pipeline, TheHostMayOverwriteWhatItFedUnlessItLentIt) {
    config.batch_size = 2;
    start({input("x")});
    vp_item *item = number(1);
    ASSERT_OK(vp_pipeline_feed(pipe, "x", &item, 1, 0, VP_FOREVER, VP_NO_STREAM, &err));
    ASSERT_OK(
        vp_pipeline_feed(pipe, "x", &item, 1, VP_FEED_BORROW, VP_FOREVER, VP_NO_STREAM, &err));
    *static_cast<int64_t *>(vp_item_view(item)->data) = 2;
    EXPECT_EQ(pull(), (Numbers{1, 2}));
}

TEST_F(Pipeline, AnotherThreadCanFeedWithBackPressure) {
    define_map("same", [](int64_t x) { return x; });
    start({add("t.same", {input("x")})});
    vp_item *item = number(0);
    std::thread feeder([&] {
        for (int64_t i = 0; i < 20000; i++) {
            *static_cast<int64_t *>(vp_item_view(item)->data) = i;
            EXPECT_EQ(vp_pipeline_feed(pipe, "x", &item, 1, 0, 60000, VP_NO_STREAM, nullptr),
                      VP_OK);
        }
        vp_pipeline_end(pipe, "x", nullptr);
    });
    Numbers all;
    do { // until the feeder has shown itself, an endless wait is refused
        Numbers some = drain();
        all.insert(all.end(), some.begin(), some.end());
    } while (ended == VP_ERR_STALLED && all.empty());
    feeder.join();
    EXPECT_EQ(all, count_to(20000));
}

TEST_F(Pipeline, FedLabelsPairWithTheFramesOfManyFiles) {
    define_counter("count", {2, 0, 3});
    start({add("t.count"), input("labels")});
    feed("labels", {10, 11, 12, 13, 14});
    ASSERT_OK(vp_pipeline_end(pipe, "labels", &err));
    EXPECT_EQ(drain(), (Numbers{0, 10, 1, 11, 2, 12, 3, 13, 4, 14}));
    EXPECT_EQ(ended, VP_END);
}

TEST_F(Pipeline, FilesOfUnequalLengthDoNotPairEvenIfTheTotalsAgree) {
    define_counter("first", {2, 3});
    define_counter("second", {3, 2});
    define("add", 2, 1, 0, add_inputs);
    start({add("t.add", {add("t.first"), add("t.second")})});
    EXPECT_EQ(drain(), (Numbers{0, 2}));
    EXPECT_FAILS(ended, VP_ERR_INPUT, "t.add: 'a' ended a file or segment after 2 items but 'b'");
}

TEST_F(Pipeline, AnOperatorThatWritesInPlaceDoesNotDisturbASibling) {
    define_counter("count", {30});
    define("bump", 1, 1, VP_OP_CONCURRENT,
           [](vp_call *call, const vp_args *args) {
               for (int32_t row = 0; row < args->rows; row++)
                   *static_cast<int64_t *>(vp->input(call, 0, row)->data) += 100;
               return pass_on(call, args);
           })
        .inputs[0]
        .access = VP_READ_WRITE;
    Numbers expected;
    for (int64_t i = 0; i < 30; i++)
        expected.insert(expected.end(), {i, i + 200});
    for_settings(config, [&] {
        vp_link counted = add("t.count");
        start({counted, add("t.bump", {add("t.bump", {counted})})});
        EXPECT_EQ(drain(), expected);
        stop();
    });
}

TEST_F(Pipeline, BatchesAreStackedWithoutACopyUnlessTheirItemsAreShared) {
    define_counter("count", {5, 100});
    define_map("same", [](int64_t x) { return x; });
    for_settings(config, [&] {
        vp_link counted = add("t.count");
        start({add("t.same", {counted}), counted, counted});
        for (vp_batch *batch; vp_pipeline_pull(pipe, -1, VP_NO_STREAM, &batch, &err) == VP_OK;) {
            for (int32_t output = 0; output < 2; output++) {
                vp_item *const *items = vp_batch_items(batch, output);
                vp_item *whole;
                ASSERT_OK(vp_item_stack(items, vp_batch_rows(batch), VP_NO_STREAM, &whole, &err));
                const vp_view *view = vp_item_view(whole);
                EXPECT_EQ(view->data == vp_item_view(items[0])->data, output == 0);
                for (int32_t row = 0; row < vp_batch_rows(batch); row++)
                    EXPECT_EQ(static_cast<int64_t *>(view->data)[row],
                              number_in(vp_item_view(items[row])));
                vp_item_release(whole);
            }
            vp_batch_release(batch);
        }
        stop();
    });
}

TEST_F(Pipeline, AFullPipelineHoldsItsSourceBack) {
    std::atomic<int64_t> made{0};
    define("endless", 0, 1, VP_OP_EMITS_ANY, [&](vp_call *call, const vp_args *) {
        VP_TRY(put_number(call, VP_NO_ROW, made++));
        return VP_MORE;
    });
    define_map("same", [](int64_t x) { return x; });
    config.batch_size = 4;
    config.threads = 2;
    start({add("t.same", {add("t.endless")})});
    EXPECT_EQ(pull(), count_to(4));
    nap(100000);
    EXPECT_LT(made, 40);
    vp_pipeline_cancel(pipe);
    pull();
    EXPECT_FAILS(ended, VP_ERR_CANCELLED, "cancelled");
}

TEST_F(Pipeline, RunsUnderATightCapAndSaysWhoHoldsTheMemoryWhenItCannot) {
    runtime_config.host_cap = 40 * 64;
    define_counter("count", {2000});
    define_map("same", [](int64_t x) { return x; });
    config.batch_size = 4;
    config.threads = 3;
    start({add("t.same", {add("t.count")})});
    EXPECT_EQ(drain(), count_to(2000));
    vp_memory_stats stats{sizeof stats};
    EXPECT_EQ(vp_memory_get_stats(runtime(), VP_CPU, &stats, nullptr), VP_OK);
    EXPECT_LE(stats.peak, runtime_config.host_cap);
    stop();

    start({add("t.same", {add("t.count")})});
    vp_batch *batch;
    std::vector<vp_batch *> hoard;
    while (vp_pipeline_pull(pipe, VP_FOREVER, VP_NO_STREAM, &batch, &err) == VP_OK)
        hoard.push_back(batch);
    EXPECT_FAILS(err.code, VP_ERR_MEMORY, "with the host");
    for (vp_batch *each : hoard)
        vp_batch_release(each);
}

TEST_F(Pipeline, MismatchedTypesAreRefusedBeforeAnythingRuns) {
    define_counter("count", {1}).outputs[0].kinds = VP_TENSOR;
    define("look", 1, 1, 0, pass_on).inputs[0].kinds = VP_PICTURE;
    vp_link counted = add("t.count");
    EXPECT_FAILS(vp_graph_add(graph(), "t.look", nullptr, 0, &counted, 1, nullptr, &err),
                 VP_ERR_USAGE, "t.look needs a picture as 'a', but t.count gives a tensor");
    config.device = "gpu";
    EXPECT_FAILS(vp_pipeline_create(graph(), &config, &pipe, &err), VP_ERR_USAGE, "cuda:N");
}

} // namespace
