// The little of a host that the kernel harness needs.
#pragma once

#include <vp_abi/host.h>

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

inline vp_error error; // of the last call

inline void must(vp_status status) {
    if (status != VP_OK)
        throw std::runtime_error(error.message);
}

using Item = std::shared_ptr<vp_item>;
using Operator = std::shared_ptr<vp_op>;

inline Item own(vp_item *item) { return {item, vp_item_release}; }

// Waits until the item has been written.
inline const vp_view &finished(const Item &item) {
    must(vp_item_take(item.get(), VP_READ, VP_NO_STREAM, &error));
    return *vp_item_view(item.get());
}

// One set of kernels.
struct Variant {
    const char *name; // for the CPU, the value of VP_SIMD
    int32_t device;
};

// `words` are as on a command line: the operator, then name=value.
inline Operator make_operator(vp_runtime *runtime, const std::string &words, Variant variant) {
    std::istringstream in(words);
    std::string name;
    in >> name;
    std::vector<std::string> parts;
    for (std::string word; in >> word;) {
        parts.push_back(word.substr(0, word.find('=')));
        parts.push_back(word.substr(word.find('=') + 1));
    }
    std::vector<vp_value> values(parts.size() / 2);
    std::vector<const vp_value *> attrs(values.size());
    for (size_t i = 0; i < values.size(); i++) {
        values[i] = vp_string(parts[2 * i].c_str(), parts[2 * i + 1].c_str());
        attrs[i] = &values[i];
    }
    setenv("VP_SIMD", variant.device == VP_CPU ? variant.name : "", 1);
    vp_op *op = nullptr;
    must(vp_op_create(runtime, name.c_str(), attrs.data(), static_cast<int32_t>(attrs.size()),
                      variant.device, &op, &error));
    return {op, vp_op_destroy};
}

// Writes to `outputs`, or makes them if there are none.
inline std::vector<Item> call(const Operator &op, const std::vector<Item> &inputs,
                              std::vector<Item> outputs = {}) {
    std::vector<vp_item *> in(inputs.size());
    std::vector<vp_item *> out(inputs.size());
    for (size_t i = 0; i < inputs.size(); i++) {
        in[i] = inputs[i].get();
        out[i] = outputs.empty() ? nullptr : outputs[i].get();
    }
    must(vp_op_call(op.get(), static_cast<int32_t>(in.size()), in.data(), out.data(), VP_NO_STREAM,
                    &error));
    for (size_t i = outputs.size(); i < inputs.size(); i++)
        outputs.push_back(own(out[i]));
    return outputs;
}

template <typename... Args> void call_driver(const char *name, Args... args) {
    static void *const driver = dlopen("libcuda.so.1", RTLD_NOW);
    auto function = reinterpret_cast<int (*)(Args...)>(dlsym(driver, name));
    if (int result = function(args...))
        throw std::runtime_error(name + (" gave error " + std::to_string(result)));
}

// Bytes between two pages that fault. Pinned, they are the GPU's too, guard pages and all.
class Guarded {
public:
    // The bytes end `gap` before the second page or, if `at_start`, begin so far after the first.
    Guarded(size_t bytes, size_t gap, bool at_start)
        : page_(getpagesize()), usable_((bytes + gap + page_ - 1) / page_ * page_) {
        void *all =
            mmap(nullptr, usable_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        begin_ = static_cast<uint8_t *>(all) + page_;
        if (all == MAP_FAILED || mprotect(begin_, usable_, PROT_READ | PROT_WRITE))
            throw std::bad_alloc();
        data_ = at_start ? begin_ + gap : end() - gap - bytes;
    }
    Guarded(const Guarded &) = delete;
    Guarded &operator=(const Guarded &) = delete;
    ~Guarded() { munmap(begin_ - page_, usable_ + 2 * page_); }

    uint8_t *begin() const { return begin_; }
    uint8_t *end() const { return begin_ + usable_; }
    uint8_t *data() const { return data_; }

    void pin() const {
        const unsigned device_map = 2;
        call_driver("cuMemHostRegister_v2", begin_, usable_, device_map);
    }
    void unpin() const { call_driver("cuMemHostUnregister", begin_); }

private:
    size_t page_;
    size_t usable_;
    uint8_t *begin_;
    uint8_t *data_;
};
