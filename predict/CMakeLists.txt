wavecast_library(predict)
wavecast_merge(wavecast_predict api cost cost/kernels cost/model cost/ops explain fit forecast passes plan
  simulate transfer)
wavecast_embed(wavecast_predict model_files ${CMAKE_CURRENT_SOURCE_DIR}/cost/model/builtin.model)
wavecast_embed(wavecast_predict price_files ${CMAKE_CURRENT_SOURCE_DIR}/plan/prices.csv)
wavecast_embed(wavecast_predict collective_files ${CMAKE_CURRENT_SOURCE_DIR}/cost/links/collectives.csv)
wavecast_embed(wavecast_predict network_files ${CMAKE_CURRENT_SOURCE_DIR}/cost/links/network.csv)
wavecast_embed(wavecast_predict generated_kernel_files ${CMAKE_CURRENT_SOURCE_DIR}/cost/ops/generated.csv)
wavecast_embed(wavecast_predict host_files ${CMAKE_CURRENT_SOURCE_DIR}/simulate/host.csv)
wavecast_embed(wavecast_predict overhead_files ${CMAKE_CURRENT_SOURCE_DIR}/simulate/overhead.csv)
wavecast_embed(wavecast_predict layout_files ${CMAKE_CURRENT_SOURCE_DIR}/forecast/layout.csv)
file(GLOB examples CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/examples/*.csv ${PROJECT_SOURCE_DIR}/examples/*.json.gz)
wavecast_embed(wavecast_predict bundled_examples ${examples})
target_link_libraries(wavecast_predict
  PUBLIC wavecast::data
  PRIVATE $<BUILD_INTERFACE:wavecast_data_internals> Eigen3::Eigen fmt::fmt nlohmann_json::nlohmann_json)

# The private headers too, for the trainer and the evaluation.
add_library(wavecast_predict_internals INTERFACE)
target_include_directories(wavecast_predict_internals INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(wavecast_predict_internals
  INTERFACE wavecast::predict wavecast_data_internals Eigen3::Eigen fmt::fmt)
