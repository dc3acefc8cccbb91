import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** Takes the web port, the RPC port and the owner of the root. It keeps its data in the working folder. */
public class HdfsCluster {
    public static void main(String[] arguments) throws Exception {
        File data = new File("data").getAbsoluteFile();
        Configuration settings = new Configuration();
        // A listing of a few files then takes several pages.
        settings.setInt("dfs.ls.limit", 4);
        MiniDFSCluster cluster = new MiniDFSCluster.Builder(settings, data)
            .format(!data.exists())
            .nameNodeHttpPort(Integer.parseInt(arguments[0]))
            .nameNodePort(Integer.parseInt(arguments[1]))
            .build();
        cluster.waitActive();
        cluster.getFileSystem().setOwner(new Path("/"), arguments[2], null);
        new File("ready").createNewFile();
        Thread.currentThread().join();
    }
}
