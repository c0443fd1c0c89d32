import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.util.ByteArrayBuilder;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** The job of `numpy_filter` in kafka_peers.py, on Kafka Streams. Arguments: brokers, topic, tables, folder, commit ms. */
public class StreamsPeer {
    static final ObjectMapper JSON = new ObjectMapper();

    public record Tables(
            String id, String caseField, String timeField, List<String> activityFields, double[] start,
            double[][] onward, Map<String, double[]> likelihoods, int[] intentionOf, String[] intentions,
            String[] paths, String[] following, double[][] quantiles) {}

    static class Filter extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
        static final int HEAD = 3;  // events so far, the start, and the worst surprise
        final Tables model;
        final ByteArrayBuilder bytes = new ByteArrayBuilder();
        KeyValueStore<byte[], byte[]> store;

        Filter(Tables model) {
            this.model = model;
        }

        @Override
        public void init(ProcessorContext<byte[], byte[]> context) {
            super.init(context);
            store = context.getStateStore("cases");
        }

        @Override
        public void process(Record<byte[], byte[]> record) {
            try {
                context().forward(record.withValue(step(record.key(), record.value())));
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }

        byte[] step(byte[] key, byte[] message) throws IOException {
            String id = null, time = null;
            String[] parts = new String[model.activityFields.size()];
            try (JsonParser parser = JSON.getFactory().createParser(message)) {
                parser.nextToken();
                while (parser.nextToken() == JsonToken.FIELD_NAME) {
                    String name = parser.currentName();
                    parser.nextToken();
                    int part = model.activityFields.indexOf(name);
                    if (part >= 0) parts[part] = parser.getText();
                    else if (name.equals(model.caseField)) id = parser.getText();
                    else if (name.equals(model.timeField)) time = parser.getText();
                    else parser.skipChildren();
                }
            }
            String activity = String.join("+", parts);
            double now = Instant.parse(time).toEpochMilli() / 1e3;

            int states = model.start.length;
            double[] row = new double[HEAD + states], belief = new double[states];
            byte[] stored = store.get(key);
            if (stored == null) {
                row[1] = now;
                belief = model.start.clone();
            } else {
                ByteBuffer.wrap(stored).asDoubleBuffer().get(row);
                for (int from = 0; from < states; from++) {
                    double weight = row[HEAD + from];
                    double[] onward = model.onward[from];
                    for (int to = 0; to < states; to++) belief[to] += weight * onward[to];
                }
            }
            double[] likelihoods = model.likelihoods.get(activity), intentions = new double[model.intentions.length];
            double evidence = 0;
            for (int state = 0; state < states; state++) evidence += belief[state] * likelihoods[state];
            for (int state = 0; state < states; state++) {
                if (evidence > 0) belief[state] *= likelihoods[state] / evidence;
                intentions[model.intentionOf[state]] += row[HEAD + state] = belief[state];
            }
            row[0]++;
            row[2] = Math.max(row[2], -Math.log(evidence > 0 ? evidence : 1e-12));
            ByteBuffer kept = ByteBuffer.allocate(Double.BYTES * row.length);
            kept.asDoubleBuffer().put(row);
            store.put(key, kept.array());

            int leaf = largest(belief), intention = largest(intentions);
            bytes.reset();
            try (JsonGenerator out = JSON.getFactory().createGenerator(bytes)) {
                out.enable(JsonGenerator.Feature.USE_FAST_DOUBLE_WRITER);
                out.writeStartObject();
                out.writeStringField("case", id);
                out.writeStringField("time", time);
                out.writeStringField("trigger", "event");
                out.writeNumberField("index", (long) row[0]);
                out.writeStringField("model", model.id);
                out.writeStringField("observed", activity);
                out.writeStringField("next", model.following[leaf]);
                out.writeStringField("intention", model.intentions[intention]);
                out.writeNumberField("confidence", intentions[intention]);
                out.writeStringField("state", model.paths[leaf]);
                out.writeNumberField("elapsed_seconds", now - row[1]);
                out.writeNumberField("remaining_seconds", model.quantiles[leaf][1]);
                out.writeNumberField("remaining_seconds_p10", model.quantiles[leaf][0]);
                out.writeNumberField("remaining_seconds_p90", model.quantiles[leaf][2]);
                out.writeNumberField("deviation_score", row[2]);
                out.writeNullField("deviation");
                out.writeNullField("reason");
                out.writeEndObject();
            }
            return bytes.toByteArray();
        }

        static int largest(double[] values) {
            int best = 0;
            for (int at = 1; at < values.length; at++) if (values[at] > values[best]) best = at;
            return best;
        }
    }

    public static void main(String[] arguments) throws IOException {
        String topic = arguments[1];
        Tables model = JSON.readValue(new File(arguments[2]), Tables.class);
        Properties settings = new Properties();
        settings.putAll(Map.of(
                "bootstrap.servers", arguments[0],
                "application.id", topic,
                "state.dir", arguments[3],
                "commit.interval.ms", arguments[4],
                "processing.guarantee", "exactly_once_v2",
                "producer.compression.type", "lz4",
                "producer.batch.size", "262144",
                "consumer.max.poll.records", "10000",
                "statestore.cache.max.bytes", "268435456"));
        var raw = Serdes.ByteArray();
        Topology topology = new Topology()
                .addSource("events", raw.deserializer(), raw.deserializer(), topic)
                .addProcessor("filter", () -> new Filter(model), "events")
                // The cache spares the changelog all but a case's last state in each commit.
                .addStateStore(
                        Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore("cases"), raw, raw).withCachingEnabled(),
                        "filter")
                .addSink("estimates", topic + ".estimates", raw.serializer(), raw.serializer(), "filter");
        new KafkaStreams(topology, settings).start();
    }
}
