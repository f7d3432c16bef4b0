import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.nio.channels.FileChannel;
import java.nio.channels.Selector;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.security.KeyStore;
import java.security.SecureRandom;
import java.time.ZoneId;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;

/** Prints the user's name, and then what a JVM learns from its machine. It fails if a common facility is missing. */
public class Surroundings {
    public static void main(String[] args) throws Exception {
        System.out.println(System.getProperty("user.name"));
        System.out.println(Runtime.getRuntime().availableProcessors() + " " + Runtime.getRuntime().maxMemory());
        System.out.println(ZoneId.systemDefault() + " " + Charset.defaultCharset());
        System.out.println(InetAddress.getByName("localhost") + " " + NetworkInterface.getByName("lo").isUp());
        System.out.println(ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() > 0);

        TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init((KeyStore) null);
        System.out.println(((X509TrustManager) trust.getTrustManagers()[0]).getAcceptedIssuers().length);
        System.out.println(SecureRandom.getInstanceStrong().generateSeed(8).length);
        Selector.open().close();

        // Compression libraries unpack native code into the temporary directory, so a file there must be able to run.
        Path script = Files.createTempFile("surroundings", ".sh");
        Files.writeString(script, "#!/bin/sh\nexit 7\n");
        try (FileChannel file = FileChannel.open(script, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            file.lock().release();
        }
        script.toFile().setExecutable(true);
        System.out.println(new ProcessBuilder(script.toString()).start().waitFor());
        Files.delete(script);
    }
}
