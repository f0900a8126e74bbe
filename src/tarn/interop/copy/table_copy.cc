#include "tarn/interop/copy/table_copy.h"

#include "tarn/base/error.h"
#include "tarn/format/properties.h"
#include "tarn/table/adoption.h"
#include "tarn/table/history.h"

namespace tarn {

CopyResult CopyListedSnapshots(ClientContext& context, const Table& table, const std::string& metadata_file,
                               const Environment& destination, const Location& folder) {
  CopyTarget target(table, destination, folder);
  std::vector<const Snapshot*> snapshots;
  for (const Snapshot& snapshot : table.metadata().snapshots) snapshots.push_back(&snapshot);
  RewriteSnapshots(context, table, std::move(snapshots), target);
  TableMetadata metadata = RewriteMetadata(table, folder, target);
  for (const std::string_view key : std::to_array<std::string_view>(
           {"write.data.path", "write.metadata.path", "write.object-storage.path", "write.folder-storage.path",
            "tarn.import", property::kPublish.key, kAdoptedFoldersKey}))
    metadata.properties.erase(std::string(key));
  std::string file = target.Publish(metadata, metadata_file);
  return {target.counts(), std::move(file)};
}

CopyResult CopyTable(ClientContext& context, const Table& table, const std::string& metadata_file,
                     const Location& folder) {
  return WithContext([&] { return "cannot copy table " + table.name(); },
                     [&] {
                       if (const Location root = table.Resolve(table.metadata().location);
                           root.Contains(folder) || folder.Contains(root))
                         throw Error(ErrorKind::kInvalidInput, "{} overlaps its folder; choose another", folder.uri());
                       return CopyListedSnapshots(context, WithHistory(table), metadata_file, table.environment(),
                                                  folder);
                     });
}

}  // namespace tarn
