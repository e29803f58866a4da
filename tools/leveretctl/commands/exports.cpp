#include <fstream>
#include <sys/stat.h>

#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/definitions_file.h"

namespace leveret::ctl {

// Definitions and backups.
namespace {

struct FileOptions {
  std::string path = "-";
  bool is_dry_run = false;
};

ApiClient::Path definitions_path(const Context& context) {
  return context.chosen_vhost ? ApiClient::Path{"definitions", *context.chosen_vhost} : ApiClient::Path{"definitions"};
}

// A new file is for its owner alone, since it has password hashes.
void export_definitions(Context& context, const FileOptions& options) {
  std::string text = context.api().send_text("GET", definitions_path(context), std::nullopt, {}, "exporting");
  if (text.ends_with('\n')) text.pop_back();
  if (options.path == "-") return print_line(text);
  ::umask(S_IRWXG | S_IRWXO);
  std::ofstream file(options.path);
  if (!(file << text << '\n').flush())
    throw std::system_error(errno, std::generic_category(), "cannot write " + options.path);
}

// A broker that has no dry run would ignore the request for one, and import. So it is first sent an empty file: a dry
// run always answers with a body, and an import that was not asked for warnings never does.
void require_dry_run_support(Context& context) {
  if (context.api().send("POST", definitions_path(context), json::object(), {{"dry_run", "true"}}).is_null())
    throw std::runtime_error("this broker has no dry run; nothing was imported");
}

void import_definitions(Context& context, const FileOptions& options) {
  const std::string text = read_definitions_text(options.path);
  ApiClient::Query query{{"warnings", "true"}};
  if (options.is_dry_run) {
    require_dry_run_support(context);
    query["dry_run"] = "true";
  }
  const json::value answer = parse_answer(context.api().send_text("POST", definitions_path(context), text, query,
                                                                  options.is_dry_run ? "checking" : "importing"));
  if (answer.is_null()) return;
  if (context.wants_json) return print_line(serialize(answer));
  for (const json::value& warning : answer.at("warnings").as_array()) report(plain_text(warning));
}

void back_up(Context& context, const FileOptions& options) {
  const json::value answer = parse_answer(context.api().send_text(
      "POST", {"backups"}, serialize(json::object({{"path", options.path}})), {}, "backing up"));
  context.show_result(answer, plain_text(answer.at("path")));
}

}  // namespace

void add_export_commands(CLI::App& app, Context& context) {
  CLI::App& group =
      add_group(app, "definitions", "Export or import users, policies and topology, in RabbitMQ's format");
  const Command exporting = add_command(group, "export", "Those of the broker, or with --vhost of one virtual host",
                                        context, export_definitions);
  exporting.app.add_option("FILE", exporting.options.path, "Without it, standard output")->type_name("");
  const Command importing =
      add_command(group, "import", "Check all of them, and add them unless any is wrong", context, import_definitions);
  add_name(importing.app, "FILE", importing.options.path, "- is standard input");
  importing.app.add_flag("--dry-run", importing.options.is_dry_run,
                         "Report its errors and warnings, and change nothing");
  const Command backup = add_command(
      app, "backup", "Have the broker write a copy of its data, which starts as a data directory", context, back_up);
  add_name(backup.app, "DIR", backup.options.path, "A new folder within the broker's --backup-dir");
}

}  // namespace leveret::ctl
