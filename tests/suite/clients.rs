//! C, C++ and Go programs against the installed libraries. `make` must have built them.
//!
//! `make test` picks the tests for its build with libtorch by the word "torch" in their names, so no other test has it.

use crate::common::*;
use std::{
    collections::BTreeSet,
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::LazyLock,
};

const STRICT_WARNINGS: &str = "-Wall -Wextra -Wpedantic -Werror";

/// The starts of the names of the libraries that every C program on Linux can count on.
const C_RUNTIME: [&str; 6] = ["libc.so", "libm.so", "libgcc_s.so", "ld-linux", "libpthread.so", "libdl.so"];

/// What training computes differs in its last bits between processors, so scores and item numbers are masked.
const MASK_SCORES: &str = r"sed -E 's/^ *-?[0-9]+\.[0-9]+ /SCORE /; s/no\. [0-9]+/no. N/g'";

/// The package, installed into an empty folder and then moved, as a tarball's contents are.
static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let install = "rm -rf staged prefix
        $ROOT/packaging/install.sh staged serve full
        mv staged prefix";
    run(folder, install);
    folder.join("prefix")
});

/// An empty folder in which scripts build and run programs against the installed package.
struct Client {
    folder: tempfile::TempDir,
}

impl Client {
    fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap() }
    }

    fn command(&self, script: &str) -> Command {
        let mut command = shell(self.folder.path(), script);
        command
            .env("PREFIX", &*PREFIX)
            .env("PKG_CONFIG_PATH", PREFIX.join("lib/pkgconfig"))
            .env("CMAKE_PREFIX_PATH", &*PREFIX)
            .env("STRICT", STRICT_WARNINGS)
            .env("DATA", fixture(""))
            .env("MODEL", fixture("model-v1.tmlp"))
            .env("CC", "cc")
            .env("CXX", "c++")
            .env("CGO_ENABLED", "1")
            .env("GOFLAGS", "-buildvcs=false -trimpath")
            .env("GOTOOLCHAIN", "local");
        command
    }

    /// Runs a script that must succeed, and returns what it printed.
    #[track_caller]
    fn run(&self, script: &str) -> String {
        stdout_of(&mut self.command(script))
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    /// Makes the folder a Go module that uses the installed adapter.
    fn write_go_module(&self) {
        let adapter = PREFIX.join("share/tmlp/go");
        let module = format!("module client\ngo 1.22\nrequire tmlp v0.0.0\nreplace tmlp => {}\n", adapter.display());
        self.write("go.mod", &module);
    }

    /// The names of the functions in the installed header, sorted, one on each line.
    fn declared_functions(&self) -> String {
        self.run("grep -v '^ *//' $PREFIX/include/tmlp.h | grep -o 'tmlp_[a-z_]*(' | tr -d '(' | LC_ALL=C sort")
    }

    /// The defined symbols that `nm` lists with these arguments, sorted, one on each line.
    fn exported_symbols(&self, arguments: &str) -> String {
        self.run(&format!("nm --defined-only {arguments} | awk 'NF == 3 {{ print $3 }}' | LC_ALL=C sort"))
    }

    /// The values of one tag in the dynamic section of an installed file, one on each line.
    fn dynamic_entries(&self, file: &str, tag: &str) -> String {
        self.run(&format!("objdump -p $PREFIX/{file} | awk '$1 == \"{tag}\" {{ print $2 }}'"))
    }

    #[track_caller]
    fn assert_needs_only_the_c_runtime(&self, file: &str) {
        let needed = self.dynamic_entries(file, "NEEDED");
        assert!(needed.contains("libc.so"), "objdump did not list what {file} needs");
        for library in needed.lines() {
            let is_c_runtime = C_RUNTIME.iter().any(|name| library.starts_with(name));
            assert!(is_c_runtime, "{file} needs {library}");
        }
    }

    #[track_caller]
    fn assert_the_installed_command_recommends(&self) {
        let table = self.run("$PREFIX/bin/tmlp topn $MODEL --user 1");
        assert_eq!(table.lines().count(), 11, "not a header and ten hits:\n{table}");
    }
}

#[track_caller]
fn assert_smaller_than(file: &str, megabytes: u64) {
    let bytes = fs::metadata(PREFIX.join(file)).unwrap().len();
    assert!(bytes < megabytes * 1_000_000, "{file} has {bytes} bytes, not under {megabytes} MB");
}

#[test]
fn the_libraries_export_the_headers_functions_and_nothing_else() {
    let client = Client::new();
    let declared = client.declared_functions();
    let symbol_tables = [
        "--dynamic $PREFIX/lib/libtmlp.so",
        "--dynamic $PREFIX/lib/libtmlp_serve.so",
        "--extern-only $PREFIX/lib/libtmlp_serve.a",
    ];
    for table in symbol_tables {
        assert_eq!(client.exported_symbols(table), declared, "{table}");
    }
    insta::assert_snapshot!(declared);
}

#[cfg(feature = "torch")]
#[test]
fn the_library_exports_nothing_more_with_libtorch() {
    let client = Client::new();
    assert_eq!(client.exported_symbols("--dynamic $PREFIX/lib/libtmlp.so"), client.declared_functions());
}

/// It reads the compiled object, because a name in the source may be in a comment or be part of a longer name.
#[test]
fn the_misuse_test_uses_every_function() {
    let client = Client::new();
    client.run("cc -std=c99 -I$PREFIX/include -c $ROOT/tests/clients/abi.c -o abi.o");
    let undefined = client.run("nm --undefined-only abi.o | awk '{ print $2 }'");
    let used: BTreeSet<&str> = undefined.lines().collect();

    let declared = client.declared_functions();
    let unused: Vec<&str> = declared.lines().filter(|name| !used.contains(name)).collect();
    assert!(unused.is_empty(), "tests/clients/abi.c doesn't use {unused:?}");
}

#[test]
fn the_sonames_carry_the_abi_version() {
    let client = Client::new();
    assert_eq!(client.dynamic_entries("lib/libtmlp.so", "SONAME"), "libtmlp.so.1\n");
    assert_eq!(client.dynamic_entries("lib/libtmlp_serve.so", "SONAME"), "libtmlp_serve.so.1\n");
}

#[test]
fn the_serving_library_is_small_and_needs_only_the_c_runtime() {
    Client::new().assert_needs_only_the_c_runtime("lib/libtmlp_serve.so");
    assert_smaller_than("lib/libtmlp_serve.so", 6);
    // Over a megabyte of the archive is relocations, which linking takes out.
    assert_smaller_than("lib/libtmlp_serve.a", 7);
}

#[cfg(not(feature = "torch"))]
#[test]
fn the_plain_package_is_small_and_needs_only_the_c_runtime() {
    let client = Client::new();
    for file in ["bin/tmlp", "lib/libtmlp.so"] {
        client.assert_needs_only_the_c_runtime(file);
        assert_smaller_than(file, 16);
    }
    let bundled = client.run("cd $PREFIX; find . -ipath '*torch*' -o -name 'lib*.so*' ! -name 'libtmlp*'");
    assert_eq!(bundled, "", "neither libtorch nor any other library may be installed beside tmlp's own");
    client.assert_the_installed_command_recommends();
}

#[cfg(feature = "torch")]
#[test]
fn the_installed_package_brings_its_own_libtorch() {
    let client = Client::new();
    let loaded = client.run("ldd $PREFIX/bin/tmlp $PREFIX/lib/libtmlp.so | grep -E 'lib(torch|c10|cu)[^ ]* =>'");
    // Each of the two files loads at least libtorch_cpu and libc10.
    assert!(loaded.lines().count() >= 4, "{loaded}");
    for line in loaded.lines() {
        assert!(line.contains(PREFIX.to_str().unwrap()), "loaded from outside the package: {line}");
    }
    client.assert_the_installed_command_recommends();
}

/// The field that a line of a struct's body declares, as `recall` in `double recall[3];`.
fn field_name(line: &str) -> Option<&str> {
    if line.contains("//") {
        return None;
    }
    let declaration = line.strip_suffix(';')?;
    let last_word = declaration.rsplit([' ', '*']).next()?;
    last_word.split('[').next()
}

/// A C program that prints the size of each of the header's structs, and the offset of each field.
fn layout_program(header: &str) -> String {
    let mut program = String::from("#include <tmlp.h>\n#include <stdio.h>\nint main(void) {\n");
    for definition in header.split("typedef struct ").skip(1) {
        let (first_line, rest) = definition.split_once('\n').unwrap();
        // A handle's struct has no body.
        let Some(name) = first_line.strip_suffix(" {") else { continue };
        let (body, _) = rest.split_once('}').unwrap();
        program += &format!("printf(\"\\n{name} %zu:\", sizeof({name}));\n");
        for field in body.lines().filter_map(field_name) {
            program += &format!("printf(\" {field}@%zu\", offsetof({name}, {field}));\n");
        }
    }
    program + "}\n"
}

#[test]
fn the_layout_of_the_structs_is_fixed() {
    let client = Client::new();
    let header = fs::read_to_string(root().join("include/tmlp.h")).unwrap();
    client.write("layout.c", &layout_program(&header));
    client.run("cc -std=c99 $STRICT -I$PREFIX/include layout.c -o layout");
    let structs = client.run("./layout");
    let constants = client.run("grep '^#define TMLP_.* ' $PREFIX/include/tmlp.h");
    let layout = format!("{structs}\n{constants}");
    insta::assert_snapshot!(layout.trim());
}

#[test]
fn the_header_is_valid_cpp_and_go_has_the_same_one() {
    let client = Client::new();
    let warnings = client.run("c++ -std=c++17 $STRICT -fsyntax-only -x c++ $PREFIX/include/tmlp.h 2>&1");
    assert_eq!(warnings, "");
    let differences = client.run("diff $PREFIX/include/tmlp.h $PREFIX/share/tmlp/go/tmlp.h");
    assert_eq!(differences, "");
}

#[test]
fn no_misuse_crashes_or_leaks() {
    const VALGRIND: &str = "valgrind -q --error-exitcode=9 --leak-check=full \
        --show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect";

    let client = Client::new();
    client.write("seen.csv", "user,item\n1,2\n2,3\n2,1\n");
    for library in ["tmlp", "tmlp-serve"] {
        let flags = format!("$(pkg-config --cflags --libs {library})");
        client.run(&format!("cc -std=c99 -g $STRICT $ROOT/tests/clients/abi.c {flags} -o {library}"));
    }
    for program in ["./tmlp", &format!("{VALGRIND} ./tmlp-serve")] {
        let output = client.run(&format!("{program} $MODEL $DATA/new_items.npy $DATA/i32.npy seen.csv 2>&1"));
        assert_eq!(output, "", "the library must print nothing");
    }
}

#[test]
fn warm_queries_allocate_nothing_and_work_in_a_forked_child() {
    let client = Client::new();
    client.run(
        "cc -std=c99 -pthread $STRICT $ROOT/tests/clients/host.c $(pkg-config --cflags --libs tmlp-serve) -o host",
    );
    assert_eq!(client.run("./host $MODEL"), "cold queries allocate: yes; warm ones: 0 times\n");
}

#[test]
fn calls_return_under_any_cap_on_memory_and_start_no_thread_that_they_should_not() {
    let client = Client::new();
    client.run(
        "cc -std=c99 -pthread $STRICT $ROOT/tests/clients/limits.c $(pkg-config --cflags --libs tmlp) -ldl -o limits",
    );
    assert_eq!(client.run("./limits threads 2>&1"), "");
    assert_eq!(client.run("./limits memory 2>&1"), "");
}

/// The other library's panic is printed only if tmlp's silent panic hook has not replaced that library's hook.
#[test]
fn the_archive_links_beside_another_rust_library() {
    const OTHER_LIBRARY: &str = r#"
        #[no_mangle]
        pub extern "C" fn catches_a_panic() -> bool {
            std::panic::catch_unwind(|| panic!("the other library's hook")).is_err()
        }"#;
    const PROGRAM: &str = "
        #include <tmlp.h>
        _Bool catches_a_panic(void);
        int main(int argc, char **argv) {
            tmlp_model *model;
            if (tmlp_model_load(argv[argc - 1], NULL, &model, NULL) != TMLP_OK) return 1;
            return catches_a_panic() ? 0 : 1;
        }";

    let client = Client::new();
    client.write("other.rs", OTHER_LIBRARY);
    client.write("both.c", PROGRAM);
    client.run("rustc --crate-type staticlib other.rs");
    client.run("cc both.c $(pkg-config --cflags --libs tmlp-serve-static) libother.a -o both");
    let output = client.run("./both $MODEL 2>&1");
    assert!(output.contains("the other library's hook"), "{output}");
}

#[test]
fn the_cpp_adapter_is_clean_under_the_sanitizers_with_and_without_exceptions() {
    for flags in ["-fsanitize=address,undefined -fno-sanitize-recover=all", "-fno-exceptions -O1"] {
        let client = Client::new();
        client.run(&format!(
            "c++ -std=c++17 {flags} -pthread $STRICT $ROOT/bindings/cpp/tests/adapter.cpp \
                $(pkg-config --cflags --libs tmlp) -o adapter"
        ));
        assert_eq!(client.run("./adapter 2>&1"), "", "{flags}");
    }
}

#[test]
fn the_go_adapter_passes_its_tests_with_both_libraries() {
    let client = Client::new();
    for go_test in ["go test -count=1 -race", "GOEXPERIMENT=cgocheck2 go test -count=1 -tags tmlp_serve"] {
        let output = client.run(&format!("cd $PREFIX/share/tmlp/go; {go_test}"));
        assert!(output.lines().any(|line| line.starts_with("ok")), "{go_test}:\n{output}");
    }
}

#[test]
fn the_go_adapter_says_that_it_needs_cgo() {
    let output = Client::new().run("cd $PREFIX/share/tmlp/go; ! CGO_ENABLED=0 go build 2>&1");
    assert_contains(&output, "set CGO_ENABLED=1");
}

#[test]
fn the_c_example_makes_the_four_calls() {
    const MASK_TITLES: &str = "sed -E 's/Classic [a-z]+/TITLE/g'";

    let client = Client::new();
    client.run("tmlp synth --users 2000 --items 720 --interactions 20000 --out .");
    client.run("cc -std=c99 $STRICT $ROOT/examples/c/demo.c $(pkg-config --cflags --libs tmlp) -o demo");
    let demo = "./demo interactions.tsv items.txt titles.tsv 7 text=text.npy";
    let output = client.run(&format!("{demo} | {MASK_SCORES} | {MASK_TITLES}"));
    insta::assert_snapshot!(output);
}

#[test]
fn the_rust_example_makes_the_four_calls() {
    let quickstart = "$(dirname $(command -v tmlp))/examples/quickstart";
    let output = Client::new().run(&format!("{quickstart} | {MASK_SCORES}"));
    insta::assert_snapshot!(output);
}

#[test]
fn the_cpp_example_builds_with_cmake_and_ranks() {
    let client = Client::new();
    client.run("cmake -S $ROOT/examples/cpp -B . -DCMAKE_CXX_FLAGS=\"$STRICT\"");
    client.run("cmake --build .");
    client.run("tmlp synth --users 500 --items 300 --interactions 5000 --out .");
    let train = "tmlp train --interactions interactions.tsv --set epochs=2";
    client.run(&format!("{train} --catalog catalog.tsv --out today"));
    client.run(&format!("(head -1 catalog.tsv; tail -n +2 catalog.tsv | tac) > reversed.tsv; {train} --catalog reversed.tsv --out tonight"));

    let output = client.run("./ranking_service today tonight");

    let listed = |arguments: &str| {
        let items = client.run(&format!("tmlp topn {arguments} | tail -n +2 | cut -f2"));
        items.lines().collect::<Vec<_>>().join(" ")
    };
    let shelf = |arguments: &str| {
        listed(&format!("{arguments} -n 8 --where in_stock --max-per brand=2 --boost '1.5:price<15'"))
    };
    let home_page = shelf("today --user 7");
    let (first, _) = home_page.split_once(' ').unwrap();
    let expected = [
        format!("user 7: {home_page}"),
        format!("a stranger: {}", shelf("today --user 999999 --fallback")),
        format!("similar to item 4: {}", shelf("today --like 4")),
        format!("bought with items 4 and 5: {}", shelf("today --history 4,5")),
        format!("search results re-ranked: {}", listed("today --user 7 --candidates 1,2,3,4,5 --include-seen")),
        format!("user 7 once the first is sold out: {}", shelf(&format!("today --user 7 --exclude {first}"))),
        format!("user 7 tomorrow: {}", shelf("tonight --user 7")),
    ];
    assert_eq!(output.lines().collect::<Vec<_>>(), expected);
}

/// The running Go example. It is stopped on drop, so that a failing test leaves no process behind.
struct GoService {
    process: Child,
    address: String,
}

struct HttpReply {
    status: String,
    body: String,
}

impl GoService {
    fn start(mut command: Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let stdout = process.stdout.take().unwrap();
        let mut service = Self { process, address: String::new() };
        let greeting = BufReader::new(stdout).lines().next().unwrap().unwrap();
        service.address = greeting.strip_prefix("listening on ").unwrap().to_owned();
        service
    }

    fn send(&self, request: &str) -> HttpReply {
        let mut connection = TcpStream::connect(&self.address).unwrap();
        write!(connection, "{request} HTTP/1.0\r\n\r\n").unwrap();
        let mut reply = String::new();
        connection.read_to_string(&mut reply).unwrap();

        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap();
        HttpReply { status: status.to_owned(), body: body.trim_end().to_owned() }
    }

    /// Sends a request, and returns it with its reply as two lines of a transcript.
    fn exchange(&self, request: &str) -> String {
        let HttpReply { status, body } = self.send(request);
        format!("{request}\n  {status} {body}\n")
    }
}

impl Drop for GoService {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[test]
fn the_go_example_serves_http_from_one_binary() {
    let client = Client::new();
    client.write_go_module();
    client.run("cp $ROOT/examples/go/*.go .");
    client
        .write("catalog.csv", "id,title,brand,price\n12,Red kettle,Acme,9\n92,Blue tent,Acme,30\n18,Lamp,Zenith,12\n");
    client.run("tmlp add-items $MODEL --catalog catalog.csv --out model-v1.tmlp");
    client.run("go build -tags tmlp_serve");
    let shared_libraries = client.run("ldd client");
    assert!(!shared_libraries.contains("tmlp"), "{shared_libraries}");

    let service = GoService::start(client.command("exec ./client -model model-v1.tmlp -port 0"));
    let requests = [
        "GET /users/7/recommendations?n=2&why",
        "GET /users/nobody/recommendations?n=2",
        "GET /sessions/recommendations?item=1&item=2&n=2",
        "GET /items/3/similar?n=2",
        "GET /items/3/bought-together?n=2",
        "GET /users/7/recommendations?where=price%3C50&max_per=brand=1&titles",
        "GET /users/7/recommendations?where=price%3C50&max_per=brand=1&boost=100:price%3E20",
        "POST /items/12?price=99",
        "GET /users/7/recommendations?where=price%3C50&max_per=brand=1",
        "GET /users/7/recommendations?where=colour=red",
        "GET /items/new/similar",
        "GET /items/3/similar?n=x",
    ];
    let mut transcript = String::new();
    for request in requests {
        transcript += &service.exchange(request);
    }

    for request in
        ["POST /users/nobody/events?item=3", "GET /users/nobody/recommendations?n=1&why", "DELETE /users/nobody"]
    {
        transcript += &service.exchange(request);
    }

    let similar_to_the_new_item = "GET /items/new/similar?n=1";
    client.write("ids", "new\nnewer\n");
    client.run("tmlp add-items $MODEL --items ids --features text=$DATA/new_items.npy --out model-v1.tmlp");
    transcript += &service.exchange("POST /reload");
    assert_eq!(service.send(similar_to_the_new_item).status, "200", "a reload must bring the new item");

    client.write("model-v1.tmlp", "broken\n");
    transcript += &service.exchange("POST /reload");
    assert_eq!(service.send(similar_to_the_new_item).status, "200", "a failed reload must keep the current model");

    insta::assert_snapshot!(transcript);
}

/// The contents of a Markdown text's code blocks in one language.
fn code_blocks<'a>(markdown: &'a str, language: &str) -> Vec<&'a str> {
    let mut blocks = Vec::new();
    for after_opening in markdown.split(&format!("```{language}\n")).skip(1) {
        let (block, _) = after_opening.split_once("```").unwrap();
        blocks.push(block);
    }
    blocks
}

/// Writes each of a page's programs to `main.LANGUAGE`, which `build` must turn into `client`, and runs that.
fn assert_programs_run(page: &str, language: &str, build: &str) {
    let markdown = fs::read_to_string(root().join(page)).unwrap();
    let programs = code_blocks(&markdown, language);
    assert!(!programs.is_empty(), "{page} has no program");
    for program in programs {
        let client = Client::new();
        client.write(&format!("main.{language}"), program);
        client.write_go_module();
        client.run("tmlp synth --users 300 --items 120 --interactions 3000 --out shop");
        client.run("cp $MODEL shop.tmlp");
        client.run(build);
        assert!(!client.run("./client").is_empty(), "a program in {page} printed nothing");
    }
}

#[test]
fn the_code_in_the_docs_compiles_and_runs() {
    let build_c = "cc -std=c99 $STRICT main.c $(pkg-config --cflags --libs tmlp) -o client";
    let build_cpp = "c++ -std=c++17 $STRICT main.cpp $(pkg-config --cflags --libs tmlp) -o client";
    assert_programs_run("README.md", "c", build_c);
    assert_programs_run("docs/c.md", "c", build_c);
    assert_programs_run("docs/cpp.md", "cpp", build_cpp);
    assert_programs_run("docs/go.md", "go", "go vet; go build");
}

#[test]
fn the_guide_goes_from_an_export_to_its_shelves() {
    let client = Client::new();
    let mut export = String::from("InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID\n");
    for (invoice, ((user, item), time)) in shop_pairs().zip(&SHOP.times).enumerate() {
        let product = &SHOP.products[item as usize];
        let quantity = 1 + invoice % 5;
        export += &format!("{invoice},A{item},{},{quantity},{time},{:.2},c{user}\n", product.title, product.price);
    }
    client.write("export.csv", &export);
    client.write("products.csv", "StockCode,brand,in_stock\n");
    client.run("seq 0 419 | awk '{ print \"A\" $1 \",Brand\" $1 % 9 \",yes\" }' >> products.csv");
    client.write("changes.csv", "StockCode,Description,UnitPrice,in_stock\nA900,Classic tent,12.50,yes\n");

    let guide = fs::read_to_string(root().join("docs/your-own-data.md")).unwrap();
    // The last block encodes images, which needs a download.
    let blocks = code_blocks(&guide, "sh");
    let output = client.run(&blocks[..blocks.len() - 1].concat());

    assert!(output.matches("user_id\titem_id\tscore\t").count() >= 4, "{output}");
    assert_contains(&client.run("tmlp topn shop.tmlp --user c81 --where item=A900 --titles"), "Classic tent");
}
