// Asserts every line of the listing against the headers, as this compiler sees them.
#define VP_ABI_TARGET VP_ABI_MINOR
#include <vp_abi/dlpack.h>
#include <vp_abi/host.h>
#include <vp_abi/plugin.h>

#include <gtest/gtest.h>

#include <type_traits>
#include <vector>

// The printf attribute is no part of a slot's type.
#pragma GCC diagnostic ignored "-Wignored-attributes"

namespace {

struct Fact {
    bool holds;
    const char *claim;
};

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression)
#define FACT(...) {__VA_ARGS__, #__VA_ARGS__},
#define STRUCT(name, bytes) FACT(sizeof(name) >= bytes)
#define FIELD(owner, name, offset, bytes, ...)                                                     \
    FACT(offsetof(owner, name) == offset)                                                          \
    FACT(sizeof(owner::name) == bytes)                                                             \
    FACT(std::is_same_v<decltype(owner::name), __VA_ARGS__>)
#define RESERVED(...)
#define TYPEDEF(name, ...) FACT(std::is_same_v<name, __VA_ARGS__>)
#define FUNCTION(name, ...) FACT(std::is_same_v<decltype(name), __VA_ARGS__>)
#define INLINE FUNCTION
#define VARIABLE FUNCTION
#define CONSTANT(name, value) {(int64_t)(name) == value, #name " == " #value},
#define STRING(name, value) {std::string_view(name) == value, #name " == " #value},
#define MACRO(name)
#define BODY(name, digest)
// NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression)

TEST(Listing, EveryOffsetSizeSignatureAndConstantHolds) {
    const std::vector<Fact> facts = {
#include "listing.inc"
    };
    for (const Fact &fact : facts)
        EXPECT_TRUE(fact.holds) << fact.claim;
}

TEST(Listing, TheStructsThatUsersCopyNeverGrow) {
    EXPECT_EQ(sizeof(vp_error), 1024U);
    EXPECT_EQ(sizeof(vp_value), 56U);
    EXPECT_EQ(sizeof(vp_view), 264U);
}

} // namespace
