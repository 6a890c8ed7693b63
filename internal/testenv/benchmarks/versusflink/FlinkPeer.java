import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.HighAvailabilityOptions;
import org.apache.flink.core.execution.RecoveryClaimMode;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.checkpoint.CheckpointProperties;
import org.apache.flink.runtime.checkpoint.CheckpointRetentionPolicy;
import org.apache.flink.runtime.checkpoint.CheckpointsCleaner;
import org.apache.flink.runtime.checkpoint.CompletedCheckpoint;
import org.apache.flink.runtime.persistence.IntegerResourceVersion;
import org.apache.flink.runtime.persistence.filesystem.FileSystemStateStorageHelper;
import org.apache.flink.runtime.state.CompletedCheckpointStorageLocation;
import org.apache.flink.runtime.state.SharedStateRegistry;
import org.apache.flink.runtime.state.StreamStateHandle;
import org.apache.flink.runtime.state.memory.ByteStreamStateHandle;
import org.apache.flink.runtime.util.ZooKeeperUtils;
import org.apache.flink.runtime.zookeeper.ZooKeeperStateHandleStore;
import org.apache.flink.shaded.curator5.org.apache.curator.framework.CuratorFramework;
import org.apache.flink.shaded.curator5.org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.flink.shaded.curator5.org.apache.curator.retry.ExponentialBackoffRetry;

/**
 * Times Flink's own ZooKeeperStateHandleStore, checkpoint store and checkpoint id counter.
 *
 * <pre>
 * java -cp "$FLINK_HOME/lib/*" FlinkPeer.java ZK_ROOT PAYLOAD_BYTES CALLS_PER_TURN
 * </pre>
 *
 * <p>An input line "ZK_ADDR N STORAGE_DIR" takes N entries through every operation, in a fresh child
 * of ZK_ROOT, and ends with the answer "done". After each turn of a few calls it answers "OPERATION
 * CALLS NANOSECONDS" and waits for a line, so that its rivals can have theirs. A call covers one
 * entry for most operations, all N for GetAllAndLock* and ReleaseAll, an add plus a remove for
 * CheckpointCycle, and an id as well for Checkpoint.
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

    /** Keeps a checkpoint's state in the checkpoint itself, so that it takes no second file. */
    private record Location(StreamStateHandle getMetadataHandle)
            implements CompletedCheckpointStorageLocation {
        @Override
        public String getExternalPointer() {
            return "";
        }

        @Override
        public void disposeStorageLocation() {}
    }

    private static final int KEEP_CHECKPOINTS = 2;

    private interface Step {
        void run(int i) throws Exception;
    }

    private final PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    private final BufferedReader in =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    private final String parent;
    private final byte[] payload;
    private final int callsPerTurn;

    private FlinkPeer(String[] args) {
        parent = args[0];
        payload = new byte[Integer.parseInt(args[1])];
        callsPerTurn = Integer.parseInt(args[2]);
        new Random(1).nextBytes(payload);
    }

    public static void main(String[] args) throws Exception {
        FlinkPeer peer = new FlinkPeer(args);
        System.setOut(System.err); // Library logging must not mix with the answers.
        for (String line; (line = peer.in.readLine()) != null; ) {
            String[] request = line.split(" ", 3);
            peer.sample(request[0], Integer.parseInt(request[1]), request[2]);
            peer.out.println("done");
        }
    }

    private void sample(String addr, int n, String dir) throws Exception {
        String root = ZooKeeperUtils.generateZookeeperPath(parent, "bench-" + UUID.randomUUID());
        try (Peer owner = Peer.open(addr, root, dir)) {
            var store = owner.store();
            var first = IntegerResourceVersion.valueOf(0);
            time("AddAndLock", n, i -> store.addAndLock(name(i), payload));
            try (Peer reader = Peer.open(addr, root, dir)) {
                time("GetAndLock", n, i -> reader.store().getAndLock(name(i)));
            }
            time("Replace", n, i -> store.replace(name(i), first, payload));
            time("Exists", n, i -> require(store.exists(name(i)).getValue() == 1));
            try (Peer fresh = Peer.open(addr, root, dir)) {
                time("GetAllAndLock", 1, i -> require(fresh.store().getAllAndLock().size() == n));
                time("ReleaseAll", 1, i -> fresh.store().releaseAll());
            }
            try (Peer fresh = Peer.open(addr, root, dir)) {
                time("GetAllAndLockRetrieve", 1, i -> {
                    var entries = fresh.store().getAllAndLock();
                    require(entries.size() == n);
                    for (var entry : entries) {
                        require(entry.f0.retrieveState().length == payload.length);
                    }
                });
            }
            time("CheckpointCycle", n, i -> {
                store.addAndLock(name(n + i), payload);
                require(store.releaseAndTryRemove(name(i)));
            });
            time("ReleaseAndTryRemove", n, i -> require(store.releaseAndTryRemove(name(n + i))));
            time("AddInline", n, i -> store.addAndLock(name(i), payload));
            checkpoint(ZooKeeperUtils.useNamespaceAndEnsurePath(owner.client(), root + "/job"), n, dir);
            owner.client().delete().deletingChildrenIfNeeded().forPath(root);
        }
    }

    /** Does what a JobManager does for each checkpoint that completes. */
    private void checkpoint(CuratorFramework client, int n, String dir) throws Exception {
        var config = new Configuration();
        config.set(HighAvailabilityOptions.HA_STORAGE_PATH, new java.io.File(dir).toURI().toString());
        var store = ZooKeeperUtils.createCompletedCheckpoints(client, config, KEEP_CHECKPOINTS,
                SharedStateRegistry.DEFAULT_FACTORY, Runnable::run, Runnable::run, RecoveryClaimMode.NO_CLAIM);
        var counter = ZooKeeperUtils.createCheckpointIDCounter(client);
        var cleaner = new CheckpointsCleaner();
        var job = new JobID();
        var properties = CheckpointProperties.forCheckpoint(CheckpointRetentionPolicy.NEVER_RETAIN_AFTER_TERMINATION);
        Step take = i -> {
            var location = new Location(new ByteStreamStateHandle("state", payload));
            var checkpoint = new CompletedCheckpoint(
                    job, counter.getAndIncrement(), 0, 0, Map.of(), List.of(), properties, location, null);
            store.addCheckpointAndSubsumeOldestOne(checkpoint, cleaner, () -> {});
        };
        counter.start();
        for (int i = 0; i < KEEP_CHECKPOINTS; i++) {
            take.run(i);
        }
        time("Checkpoint", n, take);
        require(client.getChildren().forPath("/checkpoints").size() == KEEP_CHECKPOINTS);
        counter.shutdown(JobStatus.SUSPENDED).get();
    }

    private void time(String operation, int calls, Step step) throws Exception {
        for (int first = 0; first < calls; first += callsPerTurn) {
            int end = Math.min(first + callsPerTurn, calls);
            long start = System.nanoTime();
            for (int i = first; i < end; i++) {
                step.run(i);
            }
            long elapsed = System.nanoTime() - start;
            out.println(operation + " " + (end - first) + " " + elapsed);
            if (in.readLine() == null) {
                System.exit(1); // The benchmark has gone.
            }
        }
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
