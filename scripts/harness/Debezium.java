import com.fasterxml.jackson.databind.ObjectMapper;
import io.apicurio.registry.utils.converter.avro.AvroData;
import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.ChangeEventFormat;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.header.Header;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.SimpleHeaderConverter;

/** Runs Debezium's embedded engine, and sends its events to Kafka as a Connect worker does. See debezium.py. */
public class Debezium {
  interface Converter {
    byte[] convert(Schema schema, Object value) throws Exception;
  }

  static Converter json(boolean withSchemas) {
    JsonConverter converter = new JsonConverter();
    converter.configure(Map.of("schemas.enable", withSchemas), false);
    return (schema, value) -> converter.fromConnectData("", schema, value);
  }

  /** Apicurio's AvroData is a fork of Confluent's, which Maven Central lacks. The framing is Confluent's. */
  static Converter avro(String registry) {
    AvroData data = new AvroData(100);
    ObjectMapper mapper = new ObjectMapper();
    Map<org.apache.avro.Schema, Integer> ids = new HashMap<>();
    return (schema, value) -> {
      if (value == null) {
        return null;
      }
      org.apache.avro.Schema written = data.fromConnectSchema(schema);
      if (!ids.containsKey(written)) {
        String body = mapper.writeValueAsString(Map.of("schema", written.toString()));
        HttpRequest request =
            HttpRequest.newBuilder(URI.create(registry + "/subjects/" + schema.name() + "/versions"))
                .version(HttpClient.Version.HTTP_1_1)
                .POST(HttpRequest.BodyPublishers.ofString(body))
                .build();
        String reply = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body();
        ids.put(written, mapper.readTree(reply).get("id").asInt());
      }
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      bytes.write(0);
      new DataOutputStream(bytes).writeInt(ids.get(written));
      Encoder encoder = EncoderFactory.get().directBinaryEncoder(bytes, null);
      new GenericDatumWriter<Object>(written).write(data.fromConnectData(schema, value), encoder);
      return bytes.toByteArray();
    };
  }

  static void send(KafkaProducer<byte[], byte[]> producer, Map<String, Converter> forms, SourceRecord event)
      throws Exception {
    if (event.topic().endsWith(".marks")) {
      producer.flush();
      Files.writeString(Path.of(((Struct) event.key()).getString("name")), "");
      return;
    }
    for (Map.Entry<String, Converter> form : forms.entrySet()) {
      ProducerRecord<byte[], byte[]> message =
          new ProducerRecord<>(
              event.topic() + "." + form.getKey(),
              form.getValue().convert(event.keySchema(), event.key()),
              form.getValue().convert(event.valueSchema(), event.value()));
      for (Header header : event.headers()) {
        byte[] value = new SimpleHeaderConverter().fromConnectHeader("", header.key(), header.schema(), header.value());
        message.headers().add(header.key(), value);
      }
      producer.send(
          message,
          (sent, error) -> {
            if (error != null) {
              error.printStackTrace();
              Runtime.getRuntime().halt(1);
            }
          });
    }
  }

  public static void main(String[] arguments) throws Exception {
    Properties settings = new Properties();
    settings.load(Files.newBufferedReader(Path.of("connector.properties")));
    KafkaProducer<byte[], byte[]> producer =
        new KafkaProducer<>(
            Map.of("bootstrap.servers", arguments[0]), new ByteArraySerializer(), new ByteArraySerializer());
    Map<String, Converter> forms =
        Map.of("json", json(true), "spread", json(true), "bare", json(false), "avro", avro(arguments[1]));
    DebeziumEngine.create(ChangeEventFormat.of(Connect.class))
        .using(settings)
        .notifying(
            (events, committer) -> {
              for (var event : events) {
                try {
                  send(producer, forms, event.record());
                } catch (Exception error) {
                  throw new IllegalStateException(error);
                }
                committer.markProcessed(event);
              }
              committer.markBatchFinished();
            })
        .build()
        .run();
    System.exit(1);
  }
}
