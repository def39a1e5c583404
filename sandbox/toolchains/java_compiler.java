import com.sun.source.util.*;
import java.io.*;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import javax.lang.model.element.*;
import javax.lang.model.util.ElementFilter;
import javax.tools.*;

/**
 * The resident compiler. For each line that it reads, it builds Main.java and prints a status.
 * Each build is a new task, with symbols of its own. Only the index of the JDK's classes is kept.
 */
class Compiler {
    static final List<String> OPTIONS = List.of("-proc:none", "-nowarn", "-Xmaxerrs", "3");

    /** The arguments are the folder of libraries, and the file to write messages in. */
    public static void main(String[] arguments) throws IOException {
        var compiler = ToolProvider.getSystemJavaCompiler();
        var files = compiler.getStandardFileManager(null, null, StandardCharsets.UTF_8);
        files.setLocation(StandardLocation.CLASS_PATH, List.of(new File(arguments[0])));
        files.setLocation(StandardLocation.SOURCE_PATH, List.of());
        files.setLocation(StandardLocation.CLASS_OUTPUT, List.of(new File(".")));
        var requests = new BufferedReader(new InputStreamReader(System.in));
        while (requests.readLine() != null) {
            var messages = new StringWriter();
            var sources = List.of(new Source(Files.readString(Path.of("Main.java"))));
            var task = (JavacTask) compiler.getTask(messages, files, null, OPTIONS, null, sources);
            var finder = new MainFinder(task);
            task.addTaskListener(finder);
            boolean isBuilt = task.call();
            Files.write(Path.of("start.class"), utf8(finder.name));
            Files.write(Path.of(arguments[1]), utf8(messages.toString()));
            System.out.write(utf8(isBuilt ? "0\n" : "1\n"));
            System.out.flush();
        }
    }

    static byte[] utf8(String text) {
        return text.getBytes(StandardCharsets.UTF_8);
    }

    /** A file whose public class may have any name. */
    static class Source extends SimpleJavaFileObject {
        final String text;

        Source(String text) {
            super(URI.create("Main.java"), Kind.SOURCE);
            this.text = text;
        }

        public CharSequence getCharContent(boolean ignoresErrors) {
            return text;
        }

        public boolean isNameCompatible(String name, Kind kind) {
            return !name.endsWith("-info");
        }
    }

    /** Finds the class to start: the public one with `main`, or else the first that has it. */
    static class MainFinder implements TaskListener {
        final JavacTask task;
        String name = "Main";
        boolean isFound;

        MainFinder(JavacTask task) {
            this.task = task;
        }

        public void finished(TaskEvent event) {
            if (event.getKind() == TaskEvent.Kind.ANALYZE) search(event.getTypeElement());
        }

        void search(TypeElement type) {
            boolean isPublic = type.getModifiers().contains(Modifier.PUBLIC);
            for (var method : ElementFilter.methodsIn(type.getEnclosedElements())) {
                boolean isMain = method.getSimpleName().contentEquals("main");
                if (isMain && (!isFound || isPublic && !type.getNestingKind().isNested())) {
                    name = task.getElements().getBinaryName(type).toString();
                    isFound = true;
                }
            }
            for (var inner : ElementFilter.typesIn(type.getEnclosedElements())) search(inner);
        }
    }
}
