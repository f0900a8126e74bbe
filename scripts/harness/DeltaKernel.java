import io.delta.kernel.Scan;
import io.delta.kernel.Table;
import io.delta.kernel.data.FilteredColumnarBatch;
import io.delta.kernel.data.Row;
import io.delta.kernel.defaults.engine.DefaultEngine;
import io.delta.kernel.defaults.internal.json.JsonUtils;
import io.delta.kernel.engine.Engine;
import io.delta.kernel.engine.FileReadResult;
import io.delta.kernel.internal.InternalScanFileUtils;
import io.delta.kernel.internal.data.ScanStateRow;
import io.delta.kernel.internal.util.Utils;
import io.delta.kernel.utils.CloseableIterator;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Scanner;
import org.apache.hadoop.conf.Configuration;

/** For each line of input, which is a Delta table's folder, prints its rows as one line of JSON. */
public class DeltaKernel {
  public static void main(String[] arguments) throws Exception {
    Engine engine = DefaultEngine.create(new Configuration());
    for (Scanner input = new Scanner(System.in); input.hasNextLine(); ) {
      Scan scan = Table.forPath(engine, input.nextLine()).getLatestSnapshot(engine).getScanBuilder().build();
      Row state = scan.getScanState(engine);
      List<String> rows = new ArrayList<>();
      for (Row file : rowsOf(scan.getScanFiles(engine))) {
        var stored = engine.getParquetHandler().readParquetFiles(
            Utils.singletonCloseableIterator(InternalScanFileUtils.getAddFileStatus(file)),
            ScanStateRow.getPhysicalDataReadSchema(state),
            Optional.empty());
        for (Row row : rowsOf(Scan.transformPhysicalData(engine, state, file, stored.map(FileReadResult::getData)))) {
          rows.add(JsonUtils.rowToJson(row));
        }
      }
      System.out.println(rows);
    }
  }

  static List<Row> rowsOf(CloseableIterator<FilteredColumnarBatch> batches) {
    List<Row> rows = new ArrayList<>();
    batches.forEachRemaining(batch -> batch.getRows().forEachRemaining(rows::add));
    return rows;
  }
}
