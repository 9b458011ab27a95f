# vp_embed_kernels(TARGET SYMBOL FILE.cu) compiles FILE.cu to a fatbin and links it into TARGET as
# `const unsigned char SYMBOL[]`, for vp_launch.image. It defines VP_HAVE_CUDA there, and VP_DEVICES
# for vp_operator.devices. Without nvcc, or with VP_CUDA=OFF, the array is empty, VP_DEVICES is the
# CPU alone, and VP_HAVE_CUDA is undefined there and false here.
#
# VP_AVX2_FLAGS and VP_AVX512_FLAGS compile a file for the levels of vp_args.simd, on x86-64.
set(VP_AVX2_FLAGS -mavx2 -mfma -mf16c)
set(VP_AVX512_FLAGS ${VP_AVX2_FLAGS} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni
                    -mprefer-vector-width=512)

option(VP_CUDA "Compile CUDA kernels, if nvcc is installed" ON)
set(VP_CUDA_ARCHS "75;80;90;100;120" CACHE STRING
    "GPUs to compile kernels for; the last also gets PTX, for later ones")

set(VP_HAVE_CUDA FALSE)
if(VP_CUDA)
    find_program(VP_NVCC nvcc HINTS ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
endif()
if(VP_CUDA AND VP_NVCC)
    execute_process(COMMAND ${VP_NVCC} --version OUTPUT_VARIABLE vp_nvcc_says)
    string(REGEX MATCH "release ([0-9]+)" vp_nvcc_says "${vp_nvcc_says}")
    set(VP_CUDA_MAJOR ${CMAKE_MATCH_1})
    execute_process(COMMAND ${VP_NVCC} --list-gpu-code OUTPUT_VARIABLE vp_nvcc_says)
    set(VP_NVCC_FLAGS -O3 -std=c++17)
    foreach(arch ${VP_CUDA_ARCHS})
        if(vp_nvcc_says MATCHES "sm_${arch}\n")
            list(APPEND VP_NVCC_FLAGS -gencode=arch=compute_${arch},code=sm_${arch})
            set(vp_last_arch ${arch})
        endif()
    endforeach()
    list(APPEND VP_NVCC_FLAGS -gencode=arch=compute_${vp_last_arch},code=compute_${vp_last_arch})
    if(VP_WERROR)
        list(APPEND VP_NVCC_FLAGS -Werror=all-warnings)
    endif()
    set(VP_HAVE_CUDA TRUE)
else()
    message(STATUS "Building without nvcc, so operators will run on the CPU only")
endif()

function(vp_embed_kernels target symbol source)
    if(NOT VP_HAVE_CUDA)
        set(stub ${CMAKE_CURRENT_BINARY_DIR}/${target}_${symbol}.c)
        file(CONFIGURE OUTPUT ${stub} CONTENT "const unsigned char ${symbol}[1] = {0};\n")
        target_sources(${target} PRIVATE ${stub})
        target_compile_definitions(${target} PRIVATE VP_DEVICES=VP_ON_CPU)
        return()
    endif()
    get_filename_component(source ${source} ABSOLUTE)
    set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/${target}_${symbol}.fatbin)
    set(includes $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
    add_custom_command(
        OUTPUT ${fatbin}
        COMMAND ${VP_NVCC} -fatbin -Xfatbin=-compress-all ${VP_NVCC_FLAGS}
                "-I$<JOIN:${includes},;-I>" -MD -MF ${fatbin}.d -o ${fatbin} ${source}
        DEPENDS ${source}
        DEPFILE ${fatbin}.d
        COMMAND_EXPAND_LISTS VERBATIM)
    file(CONFIGURE OUTPUT ${fatbin}.c @ONLY CONTENT [[
__asm__(".pushsection .rodata\n.balign 64\n.global @symbol@\n.hidden @symbol@\n"
        "@symbol@: .incbin \"@fatbin@\"\n.popsection");
]])
    # A compiler cache does not see what .incbin reads, and leaves such files alone.
    set_source_files_properties(${fatbin}.c PROPERTIES OBJECT_DEPENDS ${fatbin})
    target_sources(${target} PRIVATE ${fatbin}.c)
    target_compile_definitions(${target} PRIVATE VP_HAVE_CUDA "VP_DEVICES=(VP_ON_CPU+VP_ON_CUDA)")
endfunction()
