cmake_minimum_required(VERSION 3.18)
project(keima LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
option(KEIMA_WERROR "Treat compiler warnings as errors" OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

set(native ${PROJECT_SOURCE_DIR}/src/native)
set(warnings -Wall -Wextra -Wshadow $<$<BOOL:${KEIMA_WERROR}>:-Werror>)

# keima/_native/__init__.py computes the same digest, to refuse a stale build.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${native}/*.cpp ${native}/*.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
list(SORT sources)
foreach(source ${sources})
  file(SHA256 ${source} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 source_digest "${digests}")

list(FILTER sources INCLUDE REGEX "/(convolution|engine|go|rollout|search)/[a-z_]+\\.cpp$")
add_library(core STATIC ${sources})
target_include_directories(core PUBLIC ${native})
target_link_libraries(core PUBLIC Threads::Threads)
target_compile_options(core PRIVATE ${warnings})

foreach(module convolution engine go rollout search shuffle)
  nanobind_add_module(${module} NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN keima NOMINSIZE
                      ${native}/bindings/${module}.cpp)
  target_link_libraries(${module} PRIVATE core)
  target_compile_options(${module} PRIVATE ${warnings})
  install(TARGETS ${module} LIBRARY DESTINATION keima/_native)
endforeach()
target_compile_definitions(go PRIVATE KEIMA_SOURCE_DIGEST="${source_digest}")

# A wheel carries the sources too, since the stages' code digests cover them.
if(NOT SKBUILD_STATE STREQUAL "editable")
  install(DIRECTORY ${native}/ DESTINATION keima/_native/src)
endif()
