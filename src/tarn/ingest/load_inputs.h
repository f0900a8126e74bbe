#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "tarn/engine/duckdb/duckdb.h"
#include "tarn/ingest/load.h"
#include "tarn/records/containers/input_store.h"
#include "tarn/records/text_files.h"

namespace tarn {

/// The store that opens a request's inputs, and stops when the session is interrupted. Both must outlive it.
[[nodiscard]] std::shared_ptr<InputStore> OpenInputStore(Session& session, const LoadRequest& request);

/// The input files of a load, with folders, globs and containers expanded, sorted into Parquet files and text files.
class LoadInputs {
 public:
  /// Throws Error if a name matches nothing or a file's type is unknown, unless the files are `watched` and so may
  /// still arrive. The arguments must outlive it.
  LoadInputs(ClientContext& context, InputStore& store, const LoadRequest& request, bool watched = false);

  [[nodiscard]] InputStore& store() const { return store_; }
  [[nodiscard]] const std::vector<std::string>& parquet() const { return parquet_; }
  [[nodiscard]] const std::vector<TextFile>& text() const { return text_; }
  /// Both kinds, in the order named.
  [[nodiscard]] const std::vector<NamedFile>& all() const { return all_; }

 private:
  struct Input {
    std::string path;
    std::string label;      ///< For messages.
    std::string file_name;  ///< Its extensions tell the type and the compression.
    bool is_pipe = false;
  };

  [[nodiscard]] Input Take(ClientContext& context, const std::string& name);
  /// `wanted` is a glob for the files of an archive.
  void Add(const Input& input, const std::string& wanted);
  void AddMembers(const Input& container, const std::string& wanted);
  void AddFile(const Input& input, const std::string& type);
  std::string Spool(ClientContext& context, const std::string& name);

  InputStore& store_;
  const LoadRequest& request_;
  bool watched_;
  std::vector<std::string> parquet_;
  std::vector<TextFile> text_;
  std::vector<NamedFile> all_;
  std::vector<std::shared_ptr<InputFile>> spools_;
};

}  // namespace tarn
