// Threads, garbage, a locked and mapped file, and a child process. It behaves as steps.h says.
import static java.nio.file.StandardOpenOption.*;

import java.nio.channels.FileChannel;
import java.nio.file.*;
import java.security.MessageDigest;
import java.util.*;
import java.util.concurrent.*;

public class Digests {
  public static void main(String[] arguments) throws Exception {
    System.err.println("token " + UUID.randomUUID());
    var workers = Executors.newScheduledThreadPool(2);
    var channel = FileChannel.open(Path.of("digests"), CREATE, READ, WRITE);
    var lock = channel.lock();
    var digests = channel.map(FileChannel.MapMode.READ_WRITE, 0, 32 * 100);
    var digest = MessageDigest.getInstance("SHA-256");
    var random = new Random(1);
    for (int step = 1; step <= Integer.parseInt(Files.readString(Path.of("limit")).trim()); ++step) {
      byte[] data = new byte[100_000];
      random.nextBytes(data);
      byte[] result = workers.schedule(() -> digest.digest(data), 2, TimeUnit.MILLISECONDS).get();
      digests.put(step % 100 * 32, result);
      var child = new ProcessBuilder("echo", Arrays.toString(result)).start();
      System.out.print(step + " " + new String(child.getInputStream().readAllBytes()));
      if (child.waitFor() != 0) System.exit(1);
    }
    lock.release();
    workers.shutdown();
  }
}
