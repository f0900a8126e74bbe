#include "tarn/maintenance/publishing.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/format/properties.h"
#include "tarn/interop/publication.h"
#include "tarn/maintenance/rewrites.h"
#include "tarn/table/history.h"
#include "tarn/table/operations/edit_metadata.h"
#include "tarn/table/scan_planner.h"

namespace tarn {
namespace {

struct Publisher {
  std::string_view name;
  std::unique_ptr<Publication> (*open)(ClientContext&, const Table&);
  void (*check)(const TableMetadata&);

  [[nodiscard]] std::unique_ptr<Publication> Open(const MaintainedTable& maintained) const {
    return open(maintained.maintenance().context, maintained.table());
  }
};

// Hudi may have files rewritten, so it comes first.
constexpr std::array<Publisher, 2> kFormats = {
    {{"hudi", OpenHudiPublication, CheckFitsHudi}, {"delta", OpenDeltaPublication, CheckFitsDelta}}};

const Publisher& FormatNamed(std::string_view name) {
  const auto* format = std::ranges::find(kFormats, name, &Publisher::name);
  if (format == kFormats.end())
    throw Error(ErrorKind::kInvalidInput, "there is no format {:?}; use delta or hudi", name);
  return *format;
}

/// Repeats `step` until it returns true. Losing a race to another publisher is a reason to repeat it.
void RetryOnRace(const MaintainedTable& maintained, const std::function<bool()>& step) {
  Retry retry = maintained.maintenance().environment().StartRetry({.attempts = 50, .attempts_despite_timeout = 10});
  do {
    try {
      if (step()) return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kAlreadyExists) throw;
    }
  } while (retry.Again());
  throw Error(ErrorKind::kConflict, "other commits keep changing it; run tarn publish when they pause");
}

void RequireOurs(const Publication& publication) {
  if (!publication.version().empty() && !publication.view())
    throw Error(ErrorKind::kInvalidInput, "another program wrote the latest version in {}; move that folder away",
                publication.folders()[0].uri());
}

int64_t Rewrite(MaintainedTable& maintained, std::vector<ScanTask> misfits) {
  const TableMetadata& table = maintained.table().metadata();
  const CompactionOptions options({{"rewrite-all", "true"}}, table.properties);
  return CompactGroups(maintained, {.groups = PlanCompaction(table, std::move(misfits), options),
                                    .target_bytes = options.target_bytes})
      .rewritten_files;
}

std::vector<ScanTask> TasksWithMetrics(const Table& table) {
  std::vector<FieldId> columns;
  ForEachField(table.metadata().schema().fields, [&](const FieldPath& path) { columns.push_back(path.back()->id); });
  return PlanScan(table, table.metadata().Head(), {}, std::move(columns)).tasks;
}

}  // namespace

Published Publish(MaintainedTable& maintained, const std::string& format) {
  const Publisher& other = FormatNamed(format);
  if (maintained.table().metadata().is_encrypted())
    throw Error(ErrorKind::kUnsupported, "table {} is encrypted, so no reader of {} could read it",
                maintained.name().ToString(), format);
  Published done;
  maintained.Run(Service::kPublish, [&](ServiceRun& run) {
    RetryOnRace(maintained, [&] {
      // The table is read second, so that it is at least as new as what the last version shows.
      const auto publication = other.Open(maintained);
      RequireOurs(*publication);
      const Table table = maintained.Reload();
      other.check(table.metadata());
      const std::vector<ScanTask> tasks = TasksWithMetrics(table);
      done.files = std::ssize(tasks);
      if (publication->view() == PublishedView::Of(table.metadata())) return true;
      if (std::vector<ScanTask> misfits = publication->FilesToRewrite(table, tasks); !misfits.empty()) {
        done.rewritten_files += Rewrite(maintained, std::move(misfits));
        return false;
      }
      publication->Append(table, tasks);
      run.outcome = RunOutcome::kDone;
      return true;
    });
    const auto publication = other.Open(maintained);
    done.location = publication->root().uri();
    done.version = publication->version();
    run.detail = Format("{} {}", format, done.version);
  });
  return done;
}

void SetPublishing(MaintainedTable& maintained, const std::string& format, bool publishes) {
  maintained.Change([&](StagedTable& staged) {
    staged.Stage(EditMetadata([&](const TableMetadata& table) {
      std::set<std::string> formats(std::from_range, PublishedFormats(table));
      if (publishes ? !formats.insert(format).second : formats.erase(format) == 0) return TableUpdates();
      const std::string key(property::kPublish.key);
      return formats.empty() ? TableUpdates{RemoveProperties{{key}}}
                             : TableUpdates{SetProperties{{{key, JoinEach(formats, ",", std::identity())}}}};
    }));
  });
}

int64_t Unpublish(MaintainedTable& maintained, const std::string& format) {
  const auto publication = FormatNamed(format).Open(maintained);
  SetPublishing(maintained, format, /*publishes=*/false);
  RequireOurs(*publication);
  std::vector<Location> files;
  for (const Location& folder : publication->folders()) {
    maintained.store().List(folder, [&](const Location& file) {
      files.push_back(file);
      return true;
    });
  }
  std::ranges::sort(files, {}, &Location::uri);
  maintained.store().Delete(files);
  return std::ssize(files);
}

std::vector<std::string> PublishedFormats(const TableMetadata& table) {
  std::vector<std::string> names;
  const auto property = table.properties.find(property::kPublish.key);
  for (const Publisher& format : kFormats) {
    if (property != table.properties.end() && Lower(property->second).contains(format.name))
      names.emplace_back(format.name);
  }
  return names;
}

std::vector<std::string> StaleFormats(const MaintainedTable& maintained) {
  std::vector<std::string> names = PublishedFormats(maintained.table().metadata());
  std::erase_if(names, [&](const std::string& name) {
    return FormatNamed(name).Open(maintained)->view() == PublishedView::Of(maintained.table().metadata());
  });
  return names;
}

void CheckPublishable(const Table& table) {
  for (const std::string& name : PublishedFormats(table.metadata())) {
    WithContext(
        [&] {
          return Format("nothing was committed to table {}, which has the property '{}'", table.name(),
                        property::kPublish.key);
        },
        [&] { FormatNamed(name).check(table.metadata()); });
  }
}

std::set<std::string> PublishedFiles(const MaintainedTable& maintained) {
  std::set<std::string> files;
  for (const Publisher& format : kFormats) files.merge(format.Open(maintained)->Files());
  return files;
}

std::vector<std::string> TrimPublished(MaintainedTable& maintained, bool all) {
  const std::set<std::string> before = PublishedFiles(maintained);
  for (const Publisher& format : kFormats) {
    if (!format.Open(maintained)->view()) continue;
    if (all) Publish(maintained, std::string(format.name));
    RetryOnRace(maintained, [&] {
      const auto publication = format.Open(maintained);
      publication->Trim(WithHistory(maintained.Reload(), {.has_counts = false}).metadata(), all);
      return true;
    });
  }
  std::vector<std::string> freed;
  if (!before.empty()) std::ranges::set_difference(before, PublishedFiles(maintained), std::back_inserter(freed));
  return freed;
}

}  // namespace tarn
