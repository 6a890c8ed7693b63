import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.persistence.IntegerResourceVersion;
import org.apache.flink.runtime.persistence.filesystem.FileSystemStateStorageHelper;
import org.apache.flink.runtime.util.ZooKeeperUtils;
import org.apache.flink.runtime.zookeeper.ZooKeeperStateHandleStore;
import org.apache.flink.shaded.curator5.org.apache.curator.framework.CuratorFramework;
import org.apache.flink.shaded.curator5.org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.flink.shaded.curator5.org.apache.curator.retry.ExponentialBackoffRetry;

/**
 * Times Flink's own ZooKeeperStateHandleStore.
 *
 * <pre>
 * java -cp "$FLINK_HOME/lib/*" FlinkPeer.java ZK_ROOT STORAGE_DIR PAYLOAD_BYTES
 * </pre>
 *
 * <p>Each input line, "ZK_ADDR N", takes N entries through every operation. The answer is a Go
 * benchmark line for each operation, then "done". So one warm JVM can take turns with its rival.
 * One "op" is one call: a single entry for most rows, all N entries for GetAllAndLock* and
 * ReleaseAll, an add plus a remove for CheckpointCycle. It works in a fresh child of ZK_ROOT and
 * removes what it wrote.
 */
public final class FlinkPeer {
    /** One store instance on a ZooKeeper session of its own. */
    private record Peer(CuratorFramework client, ZooKeeperStateHandleStore<byte[]> store)
            implements AutoCloseable {
        static Peer open(String addr, String root, String dir) throws Exception {
            CuratorFramework client =
                    CuratorFrameworkFactory.builder()
                            .connectString(addr)
                            .ensembleTracker(false)
                            .sessionTimeoutMs(60_000)
                            .retryPolicy(new ExponentialBackoffRetry(100, 3))
                            .build();
            client.start();
            try {
                if (!client.blockUntilConnected(15, TimeUnit.SECONDS)) {
                    throw new IllegalStateException("no ZooKeeper at " + addr);
                }
                Path files = new Path(new java.io.File(dir).getAbsoluteFile().toURI());
                var storage = new FileSystemStateStorageHelper<byte[]>(files, "flink-");
                var store = ZooKeeperUtils.createZooKeeperStateHandleStore(client, root, storage);
                store.exists("probe"); // Keeps Curator's one-off namespace check out of timings.
                return new Peer(client, store);
            } catch (Exception e) {
                client.close();
                throw e;
            }
        }

        @Override
        public void close() {
            client.close();
        }
    }

    private interface Step {
        void run(int i) throws Exception;
    }

    public static void main(String[] args) throws Exception {
        PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err); // Library logging must not mix with the answers.
        byte[] payload = new byte[Integer.parseInt(args[2])];
        new Random(1).nextBytes(payload);
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = in.readLine()) != null; ) {
            String[] request = line.split(" ");
            sample(out, request[0], args[0], args[1], Integer.parseInt(request[1]), payload);
            out.println("done");
        }
    }

    /** Takes n entries through every operation once and prints one line per operation. */
    private static void sample(
            PrintStream out, String addr, String parent, String dir, int n, byte[] payload)
            throws Exception {
        String root = ZooKeeperUtils.generateZookeeperPath(parent, "bench-" + UUID.randomUUID());
        try (Peer owner = Peer.open(addr, root, dir)) {
            var store = owner.store();
            var first = IntegerResourceVersion.valueOf(0);
            time(out, "AddAndLock", n, n, i -> store.addAndLock(name(i), payload));
            try (Peer reader = Peer.open(addr, root, dir)) {
                time(out, "GetAndLock", n, n, i -> reader.store().getAndLock(name(i)));
            }
            time(out, "Replace", n, n, i -> store.replace(name(i), first, payload));
            time(out, "Exists", n, n, i -> require(store.exists(name(i)).getValue() == 1));
            try (Peer fresh = Peer.open(addr, root, dir)) {
                time(out, "GetAllAndLock", n, 1, i -> require(fresh.store().getAllAndLock().size() == n));
                time(out, "ReleaseAll", n, 1, i -> fresh.store().releaseAll());
            }
            try (Peer fresh = Peer.open(addr, root, dir)) {
                time(out, "GetAllAndLockRetrieve", n, 1, i -> {
                    var entries = fresh.store().getAllAndLock();
                    require(entries.size() == n);
                    for (var entry : entries) {
                        require(entry.f0.retrieveState().length == payload.length);
                    }
                });
            }
            time(out, "CheckpointCycle", n, n, i -> {
                store.addAndLock(name(n + i), payload);
                require(store.releaseAndTryRemove(name(i)));
            });
            time(out, "ReleaseAndTryRemove", n, n, i -> require(store.releaseAndTryRemove(name(n + i))));
            owner.client().delete().forPath(root);
        }
    }

    private static void time(PrintStream out, String label, int entries, int calls, Step step)
            throws Exception {
        long start = System.nanoTime();
        for (int i = 0; i < calls; i++) {
            step.run(i);
        }
        long perCall = (System.nanoTime() - start) / calls;
        out.println("Benchmark" + label + "/entries=" + entries + " " + calls + " " + perCall + " ns/op");
    }

    private static String name(int i) {
        return "entry-" + i;
    }

    private static void require(boolean ok) {
        if (!ok) {
            throw new IllegalStateException("the store gave an unexpected answer");
        }
    }
}
