//! C, C++ and Go programs against the installed libraries. `make` must have built them.

use crate::common::*;
use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

const STRICT: &str = "-Wall -Wextra -Wpedantic -Werror";

/// Installed into an empty folder and then moved, as a tarball's contents are.
static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    run(folder, "rm -rf staged prefix; $ROOT/packaging/install.sh staged serve full; mv staged prefix");
    folder.join("prefix")
});

struct Client(tempfile::TempDir);

impl Client {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn command(&self, script: &str) -> Command {
        let mut command = shell(self.0.path(), script);
        command
            .env("PREFIX", &*PREFIX)
            .env("PKG_CONFIG_PATH", PREFIX.join("lib/pkgconfig"))
            .env("CMAKE_PREFIX_PATH", &*PREFIX);
        command.env("STRICT", STRICT).env("DATA", fixture("")).env("MODEL", fixture("model-v1.tmlp"));
        command.envs([
            ("CGO_ENABLED", "1"),
            ("CC", "cc"),
            ("CXX", "c++"),
            ("GOFLAGS", "-buildvcs=false -trimpath"),
            ("GOTOOLCHAIN", "local"),
        ]);
        command
    }

    #[track_caller]
    fn run(&self, script: &str) -> String {
        stdout_of(&mut self.command(script))
    }

    /// A Go module in this folder that uses the installed adapter.
    fn go_module(&self) -> &Self {
        self.run("printf 'module client\\ngo 1.22\\nrequire tmlp v0.0.0\\nreplace tmlp => %s\\n' $PREFIX/share/tmlp/go > go.mod");
        self
    }
}

#[test]
fn the_libraries_export_the_headers_functions_and_nothing_else() {
    let client = Client::new();
    let declared =
        client.run("grep -v '^ *//' $PREFIX/include/tmlp.h | grep -o 'tmlp_[a-z_]*(' | tr -d '(' | LC_ALL=C sort");
    for symbols in ["-D $PREFIX/lib/libtmlp.so", "-D $PREFIX/lib/libtmlp_serve.so", "-g $PREFIX/lib/libtmlp_serve.a"] {
        assert_eq!(
            client.run(&format!("nm --defined-only {symbols} | awk 'NF == 3 {{ print $3 }}' | LC_ALL=C sort")),
            declared,
            "{symbols}"
        );
    }
    let untested = declared.lines().find(|name| !include_str!("../clients/abi.c").contains(name));
    assert_eq!(untested, None);
    insta::assert_snapshot!(declared);
}

#[test]
fn the_serving_library_is_small_and_needs_only_the_c_runtime() {
    let client = Client::new();
    let dynamic = |library: &str, tag: &str| {
        client.run(&format!("objdump -p $PREFIX/lib/{library} | awk '$1 == \"{tag}\" {{ print $2 }}'"))
    };
    let runtime = ["libc.so", "libm.so", "libgcc_s.so", "ld-linux", "libpthread.so", "libdl.so"];
    assert!(
        dynamic("libtmlp_serve.so", "NEEDED").lines().all(|needed| runtime.iter().any(|name| needed.starts_with(name)))
    );
    assert_eq!(
        dynamic("libtmlp_serve.so", "SONAME") + &dynamic("libtmlp.so", "SONAME"),
        "libtmlp_serve.so.1\nlibtmlp.so.1\n"
    );
    assert!(
        ["so", "a"]
            .iter()
            .all(|kind| fs::metadata(PREFIX.join(format!("lib/libtmlp_serve.{kind}"))).unwrap().len() < 5_000_000)
    );
}

#[test]
fn the_installed_package_brings_its_own_libtorch() {
    let client = Client::new();
    let found = client.run("ldd $PREFIX/bin/tmlp $PREFIX/lib/libtmlp.so | grep -E 'torch|c10|libcu'");
    assert!(found.lines().count() >= 4 && found.lines().all(|line| line.contains(PREFIX.to_str().unwrap())), "{found}");
    assert_eq!(client.run("$PREFIX/bin/tmlp topn $MODEL --user 1 | wc -l"), "11\n");
}

#[test]
fn the_layout_of_the_structs_is_fixed() {
    let (client, header) = (Client::new(), fs::read_to_string(root().join("include/tmlp.h")).unwrap());
    let mut program = String::from("#include <tmlp.h>\n#include <stdio.h>\nint main(void) {\n");
    for (name, body) in header
        .split("typedef struct ")
        .filter_map(|rest| rest.split_once('}')?.0.split_once(" {\n"))
        .filter(|(name, _)| !name.contains(';'))
    {
        program += &format!("printf(\"\\n{name} %zu:\", sizeof({name}));\n");
        for line in body.lines().filter(|line| line.ends_with(';') && !line.contains("//")) {
            let field = line.rsplit([' ', '*']).next().unwrap().split(['[', ';']).next().unwrap();
            program += &format!("printf(\" {field}@%zu\", offsetof({name}, {field}));\n");
        }
    }
    fs::write(client.0.path().join("layout.c"), program + "}\n").unwrap();
    let layout = client.run("cc -std=c99 $STRICT -I$PREFIX/include layout.c -o layout && ./layout; echo; grep '^#define TMLP_.* ' $PREFIX/include/tmlp.h");
    client.run("c++ -std=c++17 $STRICT -fsyntax-only -x c++ $PREFIX/include/tmlp.h; cmp $PREFIX/include/tmlp.h $PREFIX/share/tmlp/go/tmlp.h");
    insta::assert_snapshot!(layout.trim());
}

#[test]
fn no_misuse_crashes_or_leaks() {
    let output = Client::new().run(
        "printf 'user,item\\n1,2\\n2,3\\n' > seen.csv
        for library in tmlp-serve tmlp; do cc -std=c99 -g $STRICT $ROOT/tests/clients/abi.c $(pkg-config --cflags --libs $library) -o $library; done
        for program in ./tmlp 'valgrind -q --leak-check=full --show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect --error-exitcode=9 ./tmlp-serve'; do
            $program $MODEL $DATA/new_items.npy $DATA/i32.npy seen.csv 2>&1
        done",
    );
    assert_eq!(output, "", "the library must print nothing");
}

#[test]
fn warm_queries_allocate_nothing_and_work_in_a_forked_child() {
    let output = Client::new().run("cc -std=c99 -pthread $STRICT $ROOT/tests/clients/host.c $(pkg-config --cflags --libs tmlp-serve) -o host && ./host $MODEL");
    assert_eq!(output, "cold queries allocate: yes; warm ones: 0 times\n");
}

#[test]
fn the_archive_links_beside_another_rust_library() {
    let output = Client::new().run(
        r#"echo '#[no_mangle] pub extern "C" fn other() -> bool { std::panic::catch_unwind(|| panic!("its own hook")).is_err() }' > other.rs
        rustc --crate-type staticlib other.rs
        echo '#include <tmlp.h>
        _Bool other(void); int main(int count, char **words) { tmlp_model *model; return tmlp_model_load(words[count - 1], 0, &model, 0) || !other(); }' > both.c
        cc both.c $(pkg-config --cflags --libs tmlp-serve-static) libother.a -o both; ./both $MODEL 2>&1"#,
    );
    assert!(output.contains("its own hook"));
}

#[test]
fn the_cpp_adapter_is_clean_under_the_sanitizers_with_and_without_exceptions() {
    for flags in ["-std=c++17 -fsanitize=address,undefined -fno-sanitize-recover=all", "-std=c++17 -fno-exceptions -O1"]
    {
        let build = format!(
            "c++ {flags} -pthread $STRICT $ROOT/bindings/cpp/tests/adapter.cpp $(pkg-config --cflags --libs tmlp) -o adapter"
        );
        assert_eq!(Client::new().run(&format!("{build}; ./adapter 2>&1")), "");
    }
}

#[test]
fn the_go_adapter_passes_its_tests_with_both_libraries() {
    let output = Client::new().run(
        "cd $PREFIX/share/tmlp/go; go test -count=1 -race; GOEXPERIMENT=cgocheck2 go test -count=1 -tags tmlp_serve",
    );
    assert_eq!(output.lines().filter(|line| line.starts_with("ok")).count(), 2);
}

/// What training computes differs in its last bits between processors, so scores and item numbers are masked.
const MASK: &str = r"sed -E 's/^ *-?[0-9]+\.[0-9]+ /SCORE /; s/no\. [0-9]+/no. N/g'";

#[test]
fn the_c_example_makes_the_four_calls() {
    insta::assert_snapshot!(Client::new().run(&format!(
        "tmlp synth --users 2000 --items 720 --interactions 20000 --out . >&2
        cc -std=c99 $STRICT $ROOT/examples/c/demo.c $(pkg-config --cflags --libs tmlp) -o demo
        ./demo interactions.tsv items.txt titles.tsv 7 text=text.npy | {MASK} | sed -E 's/Classic [a-z]+/TITLE/g'"
    )));
}

#[test]
fn the_rust_example_makes_the_four_calls() {
    insta::assert_snapshot!(Client::new().run(&format!("$(dirname $(command -v tmlp))/examples/quickstart | {MASK}")));
}

#[test]
fn the_cpp_example_builds_with_cmake_and_ranks() {
    insta::assert_snapshot!(Client::new().run(
        "cmake -S $ROOT/examples/cpp -B . -DCMAKE_CXX_FLAGS=\"$STRICT\" >&2; cmake --build . >&2
        printf '1000\\n1001\\n' > new.txt; ./ranking_service $MODEL $DATA/new_items.npy new.txt"
    ));
}

#[test]
fn the_go_example_serves_http_without_libtorch() {
    let client = Client::new();
    assert!(
        !client
            .go_module()
            .run("cp $ROOT/examples/go/main.go $MODEL .; go build -tags tmlp_serve; ldd client")
            .contains("tmlp")
    );
    let mut service =
        client.command("exec ./client -model model-v1.tmlp -port 0").stdout(Stdio::piped()).spawn().unwrap();
    let greeting = BufReader::new(service.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let ask = |request: &str| {
        let (mut connection, mut reply) =
            (TcpStream::connect(greeting.strip_prefix("listening on ").unwrap())?, String::new());
        write!(connection, "{request} HTTP/1.0\r\n\r\n").and_then(|()| connection.read_to_string(&mut reply))?;
        Ok::<_, std::io::Error>(format!(
            "{request}\n  {} {}\n",
            &reply[9..12],
            reply.lines().last().unwrap_or_default()
        ))
    };
    let requests = [
        "GET /users/7/recommendations?n=2&why",
        "GET /users/nobody/recommendations?n=2",
        "GET /sessions/recommendations?item=1&item=2&n=2",
        "GET /items/3/similar?n=2",
        "GET /items/new/similar",
        "GET /items/3/similar?n=x",
    ];
    let mut replies = Vec::from(requests.map(ask));
    let changes = [
        "printf 'new\\nnewer\\n' > ids; tmlp add-items $MODEL --items ids --features text=$DATA/new_items.npy --out model-v1.tmlp",
        "echo broken > model-v1.tmlp",
    ];
    for change in changes {
        _ = client.command(change).output();
        replies.extend([
            ask("POST /reload"),
            ask("GET /items/new/similar?n=1")
                .map(|reply| reply.split('{').next().unwrap_or_default().trim_end().to_owned() + "\n"),
        ]);
    }
    service.kill().and_then(|()| service.wait()).unwrap();
    insta::assert_snapshot!(replies.into_iter().map(Result::unwrap).collect::<String>());
}

#[test]
fn the_code_in_the_docs_compiles_and_runs() {
    let builds = [
        ("c", "cc -std=c99 $STRICT main.c $(pkg-config --cflags --libs tmlp) -o client"),
        ("cpp", "c++ -std=c++17 $STRICT main.cpp $(pkg-config --cflags --libs tmlp) -o client"),
        ("go", "go vet; go build"),
    ];
    for (page, (language, build)) in
        ["README.md", "docs/c.md", "docs/cpp.md", "docs/go.md"].into_iter().zip([0, 0, 1, 2].map(|at| builds[at]))
    {
        let text = fs::read_to_string(root().join(page)).unwrap();
        let programs: Vec<_> =
            text.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
        assert!(!programs.is_empty(), "{page}");
        for program in programs {
            let client = Client::new();
            fs::write(client.0.path().join(format!("main.{language}")), program).unwrap();
            let prepare = "tmlp synth --users 300 --items 120 --interactions 3000 --out shop >&2; cp $MODEL shop.tmlp";
            assert!(!client.go_module().run(&format!("{prepare}; {build}; ./client")).is_empty(), "{page}");
        }
    }
}
