#include <CLI/CLI.hpp>
#include <print>

#include "tarn/base/text.h"
#include "tarn/cli/access_plan.h"
#include "tarn/cli/commands/commands.h"
#include "tarn/sql/parse/access_clauses.h"

namespace tarn {
namespace {

struct AccessArguments {
  std::string name;
  std::vector<std::string> object;
  std::string expires = "90d";
  bool is_client = false;
  bool dry_run = false;
  VendingSettings vending;
};

std::chrono::seconds ParseLife(const std::string& text) {
  return std::chrono::ceil<std::chrono::seconds>(ParseDuration("--expires", text));
}

void RunToken(const Settings& settings, const AccessArguments& arguments) {
  Instance instance(settings);
  const IssuedToken token = Administer(instance.catalog(), instance.environment())
                                ->Issue({arguments.name, arguments.is_client, ParseLife(arguments.expires)});
  PrintListing(instance.session(),
               arguments.is_client ? Listing{{"credential"}, {{token.id + ':' + token.secret}}}
                                   : Listing{{"token"}, {{token.secret}}},
               settings.Stdout());
}

void RunExplain(const Settings& settings, const AccessArguments& arguments) {
  const std::string text = Join(arguments.object, " ");
  Tokens tokens(text);
  AccessQuery query{.topic = AccessQuery::Topic::kExplanation, .object = TakeSecurable(tokens)};
  tokens.ExpectEnd();
  if (!arguments.name.empty()) query.who = {.name = arguments.name};
  if (constexpr std::string_view kGroup = "group:"; arguments.name.starts_with(kGroup))
    query.who = {PrincipalKind::kGroup, arguments.name.substr(kGroup.size())};
  Instance instance(settings);
  Vendor vendor(arguments.vending, instance.store().remote(), instance.environment().clock);
  const Listing listing = Administer(instance.catalog(), instance.environment(), &vendor)->List(query);
  PrintListing(instance.session(), listing, settings.Stdout());
  if (std::ranges::any_of(listing.rows, [](const auto& row) { return row.back().starts_with("FAULT"); }))
    throw Error(ErrorKind::kIo, "storage does not do what the grants say");
}

void RunApply(const Settings& settings, const AccessArguments& arguments) {
  Instance instance(settings);
  Session& session = instance.session();
  const auto administration = Administer(instance.catalog(), instance.environment());
  Listing done{{"change"}};
  std::vector<std::string> notes;
  WithContext([&] { return arguments.name; },
              [&] {
                const AccessFile file = ReadAccessFile(arguments.name);
                std::vector<AccessChange> changes = PlanAccess(*administration, file);
                session.Query("BEGIN");
                for (std::string& statement : MatchTables(instance.engine(), session, file, notes))
                  done.rows.push_back({std::move(statement)});
                CheckObjects(session, changes);
                for (const AccessChange& change : changes) done.rows.push_back({change.ToSql()});
                if (arguments.dry_run) return;
                session.Query("COMMIT");
                if (!changes.empty()) administration->Change(changes);
              });
  for (const std::string& note : notes) std::println(stderr, "note: {}", note);
  PrintListing(instance.session(), done, settings.Stdout());
}

}  // namespace

void AddAccessCommand(CLI::App& app, Action& action) {
  const auto arguments = std::make_shared<AccessArguments>();
  CLI::App& group =
      *app.add_subcommand("access",
                          "Issue tokens, keep grants in a file, and see why someone can or cannot do something.")
           ->require_subcommand(1);
  const auto add = [&](const char* name, const char* help, const std::string& example,
                       void (*run)(const Settings&, const AccessArguments&)) -> CLI::App& {
    return *group.add_subcommand(name, help)
                ->footer("Example:\n  tarn access " + example)
                ->callback([arguments, run, &action] {
                  ParseLife(arguments->expires);
                  action = [arguments, run](const Settings& settings) { run(settings, *arguments); };
                });
  };

  CLI::App& token =
      add("token", "Print a new token. It cannot be shown again.", "token alice --expires 12h --format csv", RunToken);
  token.add_option("name", arguments->name, "A user or service")->required()->option_text(" ");
  token.add_option("--expires", arguments->expires, "How long it lasts, as in 30m, 12h or 365d (default: 90d)")
      ->option_text("TIME");
  token.add_flag("--client", arguments->is_client, "Print an OAuth2 client's ID:SECRET in place of a bearer token");

  CLI::App& apply =
      add("apply", "Make groups, tables, grants and rules match a file. It revokes other grants, and drops no data.",
          "apply access.toml --dry-run", RunApply);
  apply.add_option("file", arguments->name, "A TOML file")->required()->check(CLI::ExistingFile)->option_text(" ");
  apply.add_flag("--dry-run", arguments->dry_run, "Show the changes and make none");

  CLI::App& explain =
      add("explain", "Show the groups and grants behind each privilege, and try the storage credential.",
          "explain alice shop.orders", RunExplain);
  explain.add_option("name", arguments->name, "A user, service or group; group:NAME if that is ambiguous")
      ->required()
      ->option_text(" ");
  explain.add_option("object", arguments->object, "A table or view, SCHEMA and a name, or CATALOG")
      ->required()
      ->option_text(" ");
  AddVendingOptions(explain, arguments->vending);
}

}  // namespace tarn
