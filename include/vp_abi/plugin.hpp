// An optional C++17 layer over plugin.h: typed views, owned items, and operators as classes whose
// exceptions become errors. It is compiled into the plugin, so nothing here is part of the ABI.
// The namespace is vpp, since `vp` is the runtime's table.
#ifndef VP_ABI_PLUGIN_HPP
#define VP_ABI_PLUGIN_HPP

#include "plugin.h"

#include <deque>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace vpp {

// Fails the call with a code. std::bad_alloc gives VP_ERR_MEMORY, and anything else VP_ERR_PLUGIN.
struct Error : std::runtime_error {
    Error(vp_status status, const std::string &message)
        : std::runtime_error(message), code(status) {}
    vp_status code;
};

// A function of the table failed, and has recorded why.
struct Failed : std::exception {
    explicit Failed(vp_status status) : code(status) {}
    const char *what() const noexcept override { return "a call into vp failed"; }
    vp_status code;
};

// For the parts of the table that have no wrapper here: vpp::check(vp->sync(call.handle())).
inline void check(vp_status status) {
    if (status < 0)
        throw Failed(status);
}

template <class T> constexpr uint32_t dtype_of() {
    static_assert(std::is_arithmetic_v<T>, "specialise vpp::dtype_of for this element type");
    if (std::is_same_v<T, bool>)
        return VP_B8;
    if (std::is_floating_point_v<T>)
        return VP_DTYPE(2, 8 * sizeof(T));
    return VP_DTYPE(std::is_unsigned_v<T>, 8 * sizeof(T));
}

// A tensor whose elements are known to be T. It is valid as long as the view.
template <class T> class Tensor {
public:
    explicit Tensor(const vp_view &view) : view_(&view) {
        constexpr uint32_t dtype = dtype_of<std::remove_const_t<T>>();
        if (view.kind == VP_PICTURE || view.dtype != dtype)
            throw Error(VP_ERR_INPUT,
                        std::string("expected a tensor of ") + vp->dtype_name(dtype) + ", not " +
                            (view.kind == VP_PICTURE ? "a picture" : vp->dtype_name(view.dtype)));
    }

    const vp_view &view() const { return *view_; }
    int32_t ndim() const { return view_->ndim; }
    int64_t shape(int32_t axis) const { return view_->shape[axis]; }
    int64_t size() const { return vp_elements(view_); }
    T *data() const { return static_cast<T *>(view_->data); }

    // An element, by one index for each axis. Follows the strides.
    template <class... Index> T &operator()(Index... index) const {
        int64_t offset = 0;
        [[maybe_unused]] int32_t axis = 0;
        ((offset += static_cast<int64_t>(index) * view_->strides[axis++]), ...);
        return data()[offset];
    }

    // All the elements, of a dense tensor: any but those of a VP_PORT_STRIDED port.
    T *begin() const {
        int64_t dense = 1;
        for (int32_t axis = ndim() - 1; axis >= 0 && size() > 0; dense *= shape(axis--))
            if (shape(axis) > 1 && view_->strides[axis] != dense)
                throw Error(VP_ERR_PLUGIN, "a strided tensor must be read by index");
        return data();
    }
    T *end() const { return data() + size(); }

private:
    const vp_view *view_;
};

// Keeps an item past the call. Declare each later use with Call::use.
class Item {
public:
    Item() = default;
    explicit Item(const vp_view &view) : item_(view.item) { vp->retain(item_); }
    Item(const Item &other) : item_(other.item_) {
        if (item_)
            vp->retain(item_);
    }
    Item(Item &&other) noexcept : item_(std::exchange(other.item_, nullptr)) {}
    Item &operator=(Item other) noexcept {
        std::swap(item_, other.item_);
        return *this;
    }
    ~Item() {
        if (item_)
            vp->release(item_);
    }

    vp_item *handle() const { return item_; }
    explicit operator bool() const { return item_ != nullptr; }

private:
    vp_item *item_ = nullptr;
};

// A callback or a scope. Each function is its namesake in vp_api, and throws where that fails.
class Call {
public:
    Call(vp_call *call, const vp_args &args) : call_(call), args_(&args) {}

    vp_call *handle() const { return call_; }
    const vp_args &args() const { return *args_; }
    int32_t rows() const { return args_->rows; }
    bool on_cpu() const { return args_->device == VP_CPU; }

    // An attribute, by its place in the schema.
    const vp_value &attr(int32_t index) const { return *args_->attrs[index]; }

    // NULL beyond the window or the segment.
    const vp_view *neighbour(int32_t port, int32_t row) const {
        return vp->input(call_, port, row);
    }
    const vp_view &input(int32_t port, int32_t row) const {
        if (const vp_view *view = neighbour(port, row))
            return *view;
        throw Error(VP_ERR_PLUGIN, "there is no input at row " + std::to_string(row));
    }
    template <class T> Tensor<const T> input(int32_t port, int32_t row) const {
        return Tensor<const T>(input(port, row));
    }

    const vp_view &output(int32_t port, int32_t row, const vp_view &like) const {
        return made(vp->output, port, row, &like);
    }
    // A tensor of T with the shape of `like`.
    template <class T> Tensor<T> output(int32_t port, int32_t row, const vp_view &like) const {
        return Tensor<T>(output(port, row, vp_tensor_view(dtype_of<T>(), like.ndim, like.shape)));
    }
    template <class T>
    Tensor<T> output(int32_t port, int32_t row, std::initializer_list<int64_t> shape) const {
        const auto ndim = static_cast<int32_t>(shape.size());
        return Tensor<T>(output(port, row, vp_tensor_view(dtype_of<T>(), ndim, shape.begin())));
    }

    const vp_view &emit(int32_t port, int32_t row, const vp_view &item) const {
        return made(vp->emit, port, row, item.item);
    }
    const vp_view &alloc(const vp_view &like, uint32_t flags = 0) const {
        return made(vp->alloc, &like, flags);
    }
    const vp_view &use(const Item &item, uint32_t access) const {
        return made(vp->use, item.handle(), access);
    }
    void set_prop(const vp_view &item, const vp_value &property) const {
        check(vp->set_prop(call_, item.item, &property));
    }

    void reject(int32_t row, const std::string &why) const {
        vp->reject(call_, row, "%s", why.c_str());
    }

    vp_stream stream() const { return vp->stream(call_); }

    void stop_if_cancelled() const {
        if (vp->cancelled(args_->op))
            throw Failed(VP_ERR_CANCELLED);
    }

private:
    template <class Function, class... Arguments>
    const vp_view &made(Function function, Arguments... arguments) const {
        const vp_view *view = nullptr;
        check(function(call_, arguments..., &view));
        return *view;
    }

    vp_call *call_;
    const vp_args *args_;
};

// The table of file.h, which every runtime has.
inline const vp_ext_files &files() {
    return *static_cast<const vp_ext_files *>(vp->extension(VP_EXT_FILES));
}

// A file that gets its name at the commit, and is discarded without one. Destroy it with the
// operator at the latest.
class File {
public:
    File(const Call &call, const char *path, uint32_t flags = 0) {
        check(files().create(call.handle(), path, flags, &file_));
    }
    File(const File &) = delete;
    File &operator=(const File &) = delete;
    ~File() { files().close(file_); }

    void write(const Call &call, std::string_view bytes) {
        check(
            files().write(call.handle(), file_, bytes.data(), static_cast<int64_t>(bytes.size())));
    }
    void commit(const Call &call) { check(files().commit(call.handle(), file_)); }
    vp_file *handle() const { return file_; }

private:
    vp_file *file_ = nullptr;
};

// Runs `body`, which returns nothing or a status, and lets no exception out.
template <class Body> vp_status guarded(vp_call *call, Body &&body) noexcept {
    try {
        if constexpr (std::is_void_v<decltype(body())>) {
            body();
            return VP_OK;
        } else {
            return body();
        }
    } catch (const Failed &failed) {
        return failed.code;
    } catch (const Error &error) {
        return vp->fail(call, error.code, "%s", error.what());
    } catch (const std::bad_alloc &) {
        return vp_no_memory(call);
    } catch (const std::exception &error) {
        return vp->fail(call, VP_ERR_PLUGIN, "%s", error.what());
    } catch (...) {
        return vp->fail(call, VP_ERR_PLUGIN, "threw something that is not a std::exception");
    }
}

// On a thread of the plugin's: completes, with body(call), a call that returned VP_PENDING.
template <class Body> void resume_call(Call call, Body &&body) noexcept {
    vp_status status = vp->resume_call(call.handle());
    if (status == VP_OK)
        status = guarded(call.handle(), [&] { return body(call); });
    vp->finish(call.handle(), status, nullptr);
}

// On a thread of the plugin's: runs body(call) in a scope of its own. Throws Error if it fails.
template <class Body> void in_scope(vp_op *op, int32_t device, Body &&body) {
    vp_call *scope = nullptr;
    vp_error error;
    if (vp->open_scope(op, &scope, &error) != VP_OK)
        throw Error(error.code, error.message);
    vp_args args{};
    args.size = sizeof args;
    args.op = op;
    args.device = device;
    Call call(scope, args);
    if (vp->finish(scope, guarded(scope, [&] { return body(call); }), &error) < 0)
        throw Error(error.code, error.message);
}

namespace detail {

template <class T> T sized() {
    T value{};
    value.size = sizeof value;
    return value;
}

// Structs at fixed addresses, and the NULL-ended list of them that a description points to.
template <class T> struct List {
    T &add() {
        T &item = items.emplace_back(sized<T>());
        pointers.insert(pointers.end() - 1, &item);
        return item;
    }
    std::deque<T> items;
    std::vector<const T *> pointers{nullptr};
};

template <class T, class = void> inline constexpr bool has_flush = false;
template <class T> inline constexpr bool has_flush<T, std::void_t<decltype(&T::flush)>> = true;
template <class T, class = void> inline constexpr bool has_flush_epoch = false;
template <class T>
inline constexpr bool has_flush_epoch<T, std::void_t<decltype(&T::flush_epoch)>> = true;
template <class T, class = void> inline constexpr bool has_commit = false;
template <class T> inline constexpr bool has_commit<T, std::void_t<decltype(&T::commit)>> = true;

template <class T> vp_status create(vp_call *handle, const vp_args *args, void **state) {
    return guarded(handle, [&] {
        [[maybe_unused]] Call call(handle, *args);
        if constexpr (std::is_constructible_v<T, Call &>)
            *state = new T(call);
        else
            *state = new T();
    });
}

template <class T, auto method> vp_status invoke(vp_call *handle, const vp_args *args) {
    Call call(handle, *args);
    return guarded(handle, [&] { return (static_cast<T *>(args->state)->*method)(call); });
}

template <class T> void destroy(vp_call *, const vp_args *args) {
    delete static_cast<T *>(args->state);
}

} // namespace detail

// An operator's description: set the fields of vp_operator, and those of what these return.
// Strings are not copied, so pass literals.
class Operator : public vp_operator {
public:
    Operator() : vp_operator(detail::sized<vp_operator>()) {}
    Operator(const Operator &) = delete;
    Operator &operator=(const Operator &) = delete;

    vp_port &input(const char *port_name, const char *port_help, uint32_t tensor_dtype = 0) {
        return port(inputs_, inputs, port_name, port_help, tensor_dtype);
    }
    vp_port &output(const char *port_name, const char *port_help, uint32_t tensor_dtype = 0) {
        return port(outputs_, outputs, port_name, port_help, tensor_dtype);
    }
    vp_attr &attr(const char *attr_name, const char *attr_help, uint32_t type,
                  const char *default_value = nullptr) {
        vp_attr &added = attrs_.add();
        attrs = attrs_.pointers.data();
        added.name = attr_name;
        added.help = attr_help;
        added.type = type;
        added.default_value = default_value;
        return added;
    }

private:
    static vp_port &port(detail::List<vp_port> &list, const vp_port *const *&field,
                         const char *port_name, const char *port_help, uint32_t tensor_dtype) {
        vp_port &added = list.add();
        field = list.pointers.data();
        added.name = port_name;
        added.help = port_help;
        added.dtype = tensor_dtype;
        return added;
    }

    detail::List<vp_port> inputs_;
    detail::List<vp_port> outputs_;
    detail::List<vp_attr> attrs_;
};

// A plugin's description: set `name`, `version` and `help`, and add the operators.
class Plugin : public vp_plugin {
public:
    // Adds the class T as an operator. Its constructor, which may take a Call &, is `create`, and
    // its destructor `destroy`. It has run(Call &) and perhaps flush, flush_epoch and commit,
    // each of which returns nothing or a vp_status.
    template <class T> Operator &add(const char *operator_name, const char *operator_help) {
        Operator &added = operators_.emplace_back();
        pointers_.insert(pointers_.end() - 1, &added);
        operators = pointers_.data();
        added.name = operator_name;
        added.help = operator_help;
        added.create = detail::create<T>;
        added.run = detail::invoke<T, &T::run>;
        added.destroy = detail::destroy<T>;
        if constexpr (detail::has_flush<T>)
            added.flush = detail::invoke<T, &T::flush>;
        if constexpr (detail::has_flush_epoch<T>)
            added.flush_epoch = detail::invoke<T, &T::flush_epoch>;
        if constexpr (detail::has_commit<T>)
            added.commit = detail::invoke<T, &T::commit>;
        return added;
    }

    // What `describe` fills in, or NULL if it throws. Never freed, so that it outlasts exit().
    static const vp_plugin *make(void (*describe)(Plugin &)) noexcept {
        try {
            std::unique_ptr<Plugin> plugin(new Plugin);
            describe(*plugin);
            return plugin.release();
        } catch (...) {
            return nullptr;
        }
    }

private:
    Plugin() : vp_plugin(detail::sized<vp_plugin>()) {
        abi_major = VP_ABI_MAJOR;
        abi_minor = VP_ABI_TARGET;
    }

    std::deque<Operator> operators_;
    std::vector<const vp_operator *> pointers_{nullptr};
};

} // namespace vpp

// Defines the entry, in one file of the plugin, given a function void(vpp::Plugin &).
#define VPP_PLUGIN(describe)                                                                       \
    static const vp_plugin *vpp_description() {                                                    \
        static const vp_plugin *const description = vpp::Plugin::make(describe);                   \
        return description;                                                                        \
    }                                                                                              \
    VP_DEFINE_ENTRY(vpp_description())

#endif
