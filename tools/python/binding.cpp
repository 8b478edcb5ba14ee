// grposim._core. Words and texts cross as bytes, because file names and logs need not be UTF-8.

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <filesystem>
#include <future>

#include "grposim/engine/errors.hpp"
#include "grposim/tools/program.hpp"

namespace grposim {
namespace {

namespace nb = nanobind;

std::vector<std::string> strings_of(const std::vector<nb::bytes>& all) {
  std::vector<std::string> strings;
  strings.reserve(all.size());
  for (const nb::bytes& bytes : all) strings.emplace_back(bytes.c_str(), bytes.size());
  return strings;
}

nb::object decoded(const std::string& text) {
  PyObject* object = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

void set_error(const char* type, const std::exception& error) {
  PyErr_SetObject(nb::module_::import_("grposim.errors").attr(type).ptr(), decoded(error.what()).ptr());
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    set_error("InputError", error);
  } catch (const std::filesystem::filesystem_error& error) {
    set_error("InputError", error);
  } catch (const WouldFail& error) {
    set_error("WouldFail", error);
  }
}

bool ends_soon(const std::future<std::string>& work) {
  const nb::gil_scoped_release released;
  return work.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
}

/// The work runs on a thread of its own, as Python handles signals only on the main thread and with the GIL.
nb::object run_interruptibly(const std::vector<nb::bytes>& words, const std::map<std::string, nb::bytes>& texts) {
  std::atomic<bool> stop = false;
  Context context{.stop = &stop};
  for (const auto& [name, text] : texts) context.texts[name].assign(text.c_str(), text.size());
  std::future<std::string> work = std::async(std::launch::async, run_command, strings_of(words), std::cref(context));
  while (!ends_soon(work)) {
    if (PyErr_CheckSignals() == 0) continue;
    stop = true;
    {
      const nb::gil_scoped_release released;
      work.wait();
    }
    throw nb::python_error();
  }
  return decoded(work.get());
}

}  // namespace
}  // namespace grposim

NB_MODULE(_core, core) {
  using namespace grposim;
  nb::register_exception_translator(translate_error);
  nb::enum_<View>(core, "View").value("text", View::text).value("csv", View::csv).value("report", View::report);
  core.attr("version") = GRPOSIM_VERSION;
  core.def("run_command", run_interruptibly, nb::arg("words"), nb::arg("texts"));
  core.def(
      "render", [](const std::string& document, View view) { return decoded(render(document, view)); },
      nb::arg("document"), nb::arg("view"));
  core.def(
      "run_program", [](const std::vector<nb::bytes>& words) { return run_program(strings_of(words)); },
      nb::arg("words"));
}
