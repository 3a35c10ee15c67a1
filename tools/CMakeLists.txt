# Report writers, for the command line and for bindings. Not installed.
file(GLOB report_sources CONFIGURE_DEPENDS report/*.cpp report/html/*.cpp)
add_library(wavecast_report STATIC ${report_sources})
add_library(wavecast::report ALIAS wavecast_report)
wavecast_configure(wavecast_report)
target_include_directories(wavecast_report PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(wavecast_report
  PUBLIC wavecast::predict
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

# What training and evaluation agree on.
add_library(wavecast_corpus STATIC models/corpus/splits.cpp)
wavecast_configure(wavecast_corpus)
target_include_directories(wavecast_corpus PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(wavecast_corpus PUBLIC wavecast_predict_internals)

file(GLOB evaluate_sources CONFIGURE_DEPENDS models/evaluate/*.cpp)
add_library(wavecast_evaluate STATIC ${evaluate_sources})
wavecast_configure(wavecast_evaluate)
target_link_libraries(wavecast_evaluate PUBLIC wavecast::report PRIVATE wavecast_corpus)
set_target_properties(wavecast_evaluate PROPERTIES
  UNITY_BUILD ${WAVECAST_FAST_BUILD} UNITY_BUILD_BATCH_SIZE 0)

# What the command and wavecast-torch share.
file(GLOB shared_sources CONFIGURE_DEPENDS cli/shared/*.cpp)
add_library(wavecast_cli_shared STATIC ${shared_sources})
wavecast_configure(wavecast_cli_shared)
wavecast_merge(wavecast_cli_shared cli/shared)
target_compile_options(wavecast_cli_shared PRIVATE -O0)
target_link_libraries(wavecast_cli_shared PUBLIC wavecast::report PRIVATE fmt::fmt)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(wavecast_cli ${cli_sources})
wavecast_configure(wavecast_cli)
target_compile_definitions(wavecast_cli PRIVATE WAVECAST_VERSION="${PROJECT_VERSION}")
# Parsing a command line gains nothing from optimisation, which would treble its compile time.
target_compile_options(wavecast_cli PRIVATE -O0)
# The linker keeps the first copy of each template, such as std::string's members. The libraries
# therefore go first, or they would call the unoptimised copies.
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_link_options(wavecast_cli PRIVATE LINKER:--whole-archive $<TARGET_FILE:wavecast_data>
    $<TARGET_FILE:wavecast_devices> $<TARGET_FILE:wavecast_predict> LINKER:--no-whole-archive)
endif()
target_link_libraries(wavecast_cli PRIVATE wavecast_evaluate wavecast_cli_shared CLI11::CLI11 fmt::fmt)
set_target_properties(wavecast_cli PROPERTIES OUTPUT_NAME wavecast)
install(TARGETS wavecast_cli)

# One translation unit each, so that nlohmann/json and CLI11 are compiled once however many reports
# and commands there are. Private names must therefore be unique within report/ and within cli/.
wavecast_merge(wavecast_report report report/html)
set_target_properties(wavecast_cli PROPERTIES
  UNITY_BUILD ${WAVECAST_FAST_BUILD} UNITY_BUILD_BATCH_SIZE 0)

if(WAVECAST_HAS_TORCH)
  find_package(Threads REQUIRED)
  file(GLOB train_sources CONFIGURE_DEPENDS models/train/*.cpp)
  add_library(wavecast_train STATIC ${train_sources})
  wavecast_configure(wavecast_train)
  wavecast_merge(wavecast_train models/train)
  target_link_libraries(wavecast_train
    PUBLIC wavecast_corpus
    PRIVATE wavecast::torch Threads::Threads)

  # The commands that need libtorch, which `wavecast` hands over.
  file(GLOB torch_sources CONFIGURE_DEPENDS torch_cli/*.cpp)
  add_executable(wavecast-torch ${torch_sources})
  wavecast_configure(wavecast-torch)
  target_compile_definitions(wavecast-torch PRIVATE WAVECAST_VERSION="${PROJECT_VERSION}")
  target_compile_options(wavecast-torch PRIVATE -O0)
  target_link_libraries(wavecast-torch PRIVATE
    wavecast_train wavecast_cli_shared wavecast::cupti wavecast::replay wavecast::torch fmt::fmt)
  set_target_properties(wavecast-torch PROPERTIES
    UNITY_BUILD ${WAVECAST_FAST_BUILD} BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS wavecast-torch OPTIONAL)

  add_executable(wavecast-bench-inference EXCLUDE_FROM_ALL dev/bench/inference.cpp)
  wavecast_configure(wavecast-bench-inference)
  target_link_libraries(wavecast-bench-inference PRIVATE wavecast_predict_internals wavecast::torch)
endif()

# It links only with WAVECAST_FUZZ, but is always declared so that it is linted.
add_executable(wavecast-fuzz EXCLUDE_FROM_ALL
  dev/fuzz/main.cpp dev/fuzz/mutate.cpp dev/fuzz/readers.cpp)
wavecast_configure(wavecast-fuzz)
target_link_libraries(wavecast-fuzz PRIVATE wavecast::report -fsanitize=fuzzer)
