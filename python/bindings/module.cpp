#include <exception>

#include "bindings/bindings.h"
#include "report/printable.h"
#include "wavecast/error.h"

namespace wavecast::python {
namespace {

/// The classes are Python's, so that code which runs without this module can raise them too.
void set_python_error(const char* name, const std::exception& error) {
  const nb::object type = nb::module_::import_("wavecast._errors").attr(name);
  PyErr_SetObject(type.ptr(), to_python(for_python(error.what())).ptr());
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    set_python_error("InputError", error);
  } catch (const MachineError& error) {
    set_python_error("MachineError", error);
  }
}

template <report::Format format, report::Spelling spelling = report::Spelling::kKeywords>
nb::str rendered(const Report& result) {
  return to_python(result.render(format, spelling));
}

void bind_module(nb::module_& module) {
  // torch never frees a custom op, nor the script's globals that it refers to, which hold results.
  nb::set_leak_warnings(false);
  module.attr("version") = WAVECAST_VERSION;
  nb::register_exception_translator(translate_error);
  nb::class_<Report>(module, "Report")
      .def("text", rendered<report::Format::kTable>)
      .def("json", rendered<report::Format::kJson>)
      .def("command_json", rendered<report::Format::kJson, report::Spelling::kFlags>)
      .def("csv", rendered<report::Format::kCsv>)
      .def("html", rendered<report::Format::kHtml>);
  module.def("printable", [](const std::string& text) { return report::printable(text, "\n"); });
  module.def("for_python", [](const std::string& text) { return for_python(text); });
  bind_forks(module);
  bind_workloads(module);
  bind_predictions(module);
  bind_plans(module);
  bind_store(module);
}

}  // namespace

std::string for_python(std::string_view message) {
  return report::printable(report::spelled(message, report::Spelling::kKeywords), "\n");
}

nb::str to_python(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

}  // namespace wavecast::python

NB_MODULE(_native, module) { wavecast::python::bind_module(module); }
