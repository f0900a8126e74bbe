// Reads and writes an encrypted table with Iceberg's Java library, which has no catalog but Hive's for one.
//
//   read KEY_FOLDER METADATA_FILE...    Prints each row's id and secret.
//   write KEY_FOLDER KEY_ID FOLDER      Makes a table with every kind of file, and prints its metadata file.
//   add-clear KEY_FOLDER METADATA_FILE  Appends a file that is not encrypted, and prints the new metadata file.

import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.*;
import org.apache.iceberg.data.*;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.deletes.BaseDVFileWriter;
import org.apache.iceberg.encryption.*;
import org.apache.iceberg.hadoop.HadoopFileIO;
import org.apache.iceberg.io.*;
import org.apache.iceberg.types.Types;

public class JavaEncryption {
  /** Tarn's key files. */
  record KeyFiles(String folder) implements KeyManagementClient {
    byte[] master(String id) {
      try {
        return HexFormat.of().parseHex(Files.readString(Path.of(folder, id + ".key")).strip());
      } catch (java.io.IOException error) {
        throw new java.io.UncheckedIOException(error);
      }
    }

    public ByteBuffer wrapKey(ByteBuffer key, String id) {
      return ByteBuffer.wrap(new Ciphers.AesGcmEncryptor(master(id)).encrypt(key.array(), null));
    }

    public ByteBuffer unwrapKey(ByteBuffer wrapped, String id) {
      return ByteBuffer.wrap(new Ciphers.AesGcmDecryptor(master(id)).decrypt(wrapped.array(), null));
    }

    public void initialize(Map<String, String> properties) {}
  }

  static class Operations implements TableOperations {
    /** The generic reader asks for a delete file by its path alone. As in Spark's reader, they are opened beforehand. */
    static final Map<String, InputFile> DELETES = new HashMap<>();
    static final FileIO FILES = new HadoopFileIO(new Configuration()) {
      public InputFile newInputFile(String path) { return DELETES.getOrDefault(path, super.newInputFile(path)); }
    };
    final EncryptionManager manager;
    TableMetadata table;
    String file;

    Operations(TableMetadata table, String keyFolder) {
      this.table = table;
      manager = EncryptionUtil.createEncryptionManager(table.encryptionKeys(), table.properties(), new KeyFiles(keyFolder));
    }

    public void commit(TableMetadata base, TableMetadata next) {
      var builder = TableMetadata.buildFrom(next);
      EncryptionUtil.encryptionKeys(manager).values().forEach(builder::addEncryptionKey);
      file = metadataFileLocation(next.lastSequenceNumber() + "-" + UUID.randomUUID() + ".metadata.json");
      TableMetadataParser.write(builder.build(), FILES.newOutputFile(file));
      table = TableMetadataParser.read(FILES, file);
    }

    public TableMetadata current() { return table; }
    public TableMetadata refresh() { return table; }
    public EncryptionManager encryption() { return manager; }
    public FileIO io() { return EncryptingFileIO.combine(FILES, manager); }
    public String metadataFileLocation(String name) { return table.location() + "/metadata/" + name; }
    public LocationProvider locationProvider() { return LocationProviders.locationsFor(table.location(), Map.of()); }
  }

  static DataFile append(Table table, FileFormat format, long first, long end) throws Exception {
    var file = OutputFileFactory.builderFor(table, 0, first).format(format).build().newOutputFile();
    var writer = new GenericFileWriterFactory.Builder(table).dataFileFormat(format).build().newDataWriter(file, table.spec(), null);
    try (writer) {
      for (long id = first; id < end; id++)
        writer.write(GenericRecord.create(table.schema()).copy("id", id, "secret", "s" + id % 7, "items", List.of(id, -id)));
    }
    table.newAppend().appendFile(writer.toDataFile()).commit();
    return writer.toDataFile();
  }

  static String write(String keyFolder, String keyId, String folder) throws Exception {
    var schema = new Schema(
        Types.NestedField.required(1, "id", Types.LongType.get()),
        Types.NestedField.optional(2, "secret", Types.StringType.get()),
        Types.NestedField.optional(3, "items", Types.ListType.ofOptional(4, Types.LongType.get())));
    var properties = Map.of("format-version", "3", "encryption.key-id", keyId, "write.parquet.page-row-limit", "100",
        "write.parquet.row-group-size-bytes", "20000", "write.parquet.bloom-filter-enabled.column.id", "true");
    var operations = new Operations(TableMetadata.newTableMetadata(schema, PartitionSpec.unpartitioned(), folder, properties), keyFolder);
    var table = new BaseTable(operations, "t");
    var data = append(table, FileFormat.PARQUET, 0, 5000);
    append(table, FileFormat.AVRO, 5000, 6000);

    var vectors = new BaseDVFileWriter(OutputFileFactory.builderFor(table, 1, 1).format(FileFormat.PUFFIN).build(), path -> null);
    try (vectors) {
      for (long position = 0; position < 10; position++) vectors.delete(data.location(), position, table.spec(), null);
    }
    var ids = table.schema().select("id");
    var equality = new GenericFileWriterFactory.Builder(table).equalityFieldIds(new int[] {1}).equalityDeleteRowSchema(ids).build()
        .newEqualityDeleteWriter(OutputFileFactory.builderFor(table, 2, 2).build().newOutputFile(), table.spec(), null);
    try (equality) {
      equality.write(GenericRecord.create(ids).copy("id", 5500L));
    }
    table.newRowDelta().addDeletes(vectors.result().deleteFiles().get(0)).addDeletes(equality.toDeleteFile()).commit();
    return operations.file;
  }

  public static void main(String[] arguments) throws Exception {
    if (arguments[0].equals("write")) {
      System.out.println(write(arguments[1], arguments[2], arguments[3]));
      return;
    }
    if (arguments[0].equals("add-clear")) {
      var operations = new Operations(TableMetadataParser.read(Operations.FILES, arguments[2]), arguments[1]);
      var clear = DataFiles.builder(operations.table.spec()).withPath(operations.table.location() + "/clear.parquet");
      new BaseTable(operations, "t").newAppend().appendFile(clear.withFileSizeInBytes(1).withRecordCount(1).build()).commit();
      System.out.println(operations.file);
      return;
    }
    for (String file : List.of(arguments).subList(2, arguments.length)) {
      var table = new BaseTable(new Operations(TableMetadataParser.read(Operations.FILES, file), arguments[1]), "t");
      for (FileScanTask task : table.newScan().planFiles())
        task.deletes().forEach(deletes -> Operations.DELETES.put(deletes.location(), table.io().newInputFile(deletes)));
      try (CloseableIterable<Record> rows = IcebergGenerics.read(table).build()) {
        for (Record row : rows) System.out.println(row.getField("id") + " " + row.getField("secret"));
      }
    }
  }
}
