#include "server/http/api/handlers.h"
#include "server/http/console_files.h"

namespace leveret::http {

void serve_console(Call& call) {
  const Target& path = call.target;
  const std::string name =
      (path.has("folder") ? path["folder"] + '/' : "") + (path.has("file") ? path["file"] : "index.html");
  const std::span files = console_files();
  const auto file = std::ranges::find(files, name, &ConsoleFile::name);
  if (file == files.end()) throw not_found();
  const std::map<std::string, const char*> types{
      {".css", "text/css"}, {".html", "text/html"}, {".js", "text/javascript"}, {".svg", "image/svg+xml"}};
  call.response.set(Header::content_type, fmt::format("{}; charset=utf-8", types.at(name.substr(name.rfind('.')))));
  call.write(file->content);
}

}  // namespace leveret::http
