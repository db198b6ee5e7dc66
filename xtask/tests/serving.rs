//! `serve`, `load` and the `kapsl` engine, through the real programs and on sockets of their own.
#![cfg(unix)]

#[path = "support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use support::{Sandbox, assert_mentions, case, gate, processes_using, signal, text, wait_until};

const BRIEFLY: &str = "--duration 100ms --replicates 1";

/// Killed when dropped, which its runner and workers must notice.
struct Server {
    child: Child,
    /// What it printed up to its address.
    greeting: String,
}

impl Server {
    fn start(sandbox: &Sandbox, line: &str) -> Self {
        Self::spawn(&mut sandbox.command(line))
    }

    fn spawn(command: &mut Command) -> Self {
        let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let mut greeting = String::new();
        while !greeting.contains("listening on") {
            assert_ne!(output.read_line(&mut greeting).unwrap(), 0, "{greeting}");
        }
        Self { child, greeting }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A model of LinUCB on each engine, and then `rest`.
fn mix(engines: &[&str], rest: &str) -> String {
    let model =
        |engine| format!("[[model]]\nworkload = 'linucb'\nengine = '{engine}'\nrate = 200\n");
    let models: String = engines.iter().map(model).collect();
    format!("name = 'pair'\nkind = 'load'\n{models}{rest}")
}

fn remote(id: u32, shape: &str) -> String {
    format!(
        "name = 'far'\nkind = 'remote'\naddress = 'models.sock'\ndialect = 'bare'\nid = {id}\nshape = {shape}\n"
    )
}

fn metric(result: &Value, part: &str, name: &str) -> Option<f64> {
    case(result, part)["metrics"][name]["value"].as_f64()
}

fn load_scripted(sandbox: &Sandbox, options: &str, code: i32) -> Value {
    let mut command = sandbox.command(&format!("load mix.toml {options} --format json"));
    command.env("BENCHLAB_SCRIPTED", "honest,missing,abort,tires");
    support::Ran::from(command.output().unwrap()).json(code)
}

#[test]
fn a_mix_is_checked_gated_and_stored_with_what_the_host_has() {
    let sandbox = Sandbox::new();
    let engines = ["cpu", "scripted-honest", "scripted-missing"];
    let budget = "[[gate]]\nmetric = 'latency.p50'\nmax = '1 ns'\nwhen = { engine = 'cpu', model = 'linucb' }\n";
    sandbox.write("mix.toml", mix(&engines, budget));
    let options = "--set mode=constant --duration 200ms --replicates 2";
    let result = load_scripted(&sandbox, options, 1);
    assert_eq!(case(&result, "@scripted-missing")["status"], "unavailable");
    assert_eq!(
        case(&result, "@cpu")["id"],
        "pair/mode=constant,model=linucb,rate=200@cpu"
    );
    assert_eq!(case(&result, "@cpu")["checked"], "reference");
    assert_eq!(metric(&result, "@cpu", "requests"), Some(40.0));
    assert_eq!(metric(&result, "@cpu", "errors"), Some(0.0));
    assert_eq!(gate(&result, "@cpu", "no-errors")["verdict"], "pass");
    assert_eq!(gate(&result, "@cpu", "latency.p50")["verdict"], "fail");

    let stored = sandbox.json(
        "query \"select engine from points where metric = 'slowdown' order by engine\"",
        0,
    );
    assert_eq!(
        stored,
        json!([{"engine": "cpu"}, {"engine": "scripted-honest"}])
    );
}

#[test]
fn a_model_that_outlives_its_neighbour_has_no_numbers() {
    for (neighbour, status) in [("scripted-abort", "crashed"), ("scripted-tires", "wrong")] {
        let sandbox = Sandbox::new();
        sandbox.write("mix.toml", mix(&["cpu", neighbour], ""));
        let options = "--set mode=constant --duration 200ms --replicates 2";
        let result = load_scripted(&sandbox, options, 1);
        assert_eq!(case(&result, neighbour)["status"], status);
        assert_eq!(case(&result, "@cpu")["status"], "skipped");
        assert_mentions(text(&case(&result, "@cpu")["reason"]), &[neighbour]);
        let stored = sandbox.json("query 'select metric from points where value > 0'", 0);
        assert_eq!(stored, json!([]));
    }
}

#[test]
fn a_stretch_grows_until_its_budget_on_a_percentile_has_a_verdict() {
    let sandbox = Sandbox::new();
    for (limit, verdict, code) in [("1 h", "pass", 0), ("1 ns", "fail", 1)] {
        let budget = format!("[[gate]]\nmetric = 'latency.p95'\nmax = '{limit}'\n");
        sandbox.write("mix.toml", mix(&["cpu"], &budget));
        let result = load_scripted(&sandbox, &format!("--set mode=constant {BRIEFLY}"), code);
        assert_eq!(gate(&result, "@cpu", "latency.p95")["verdict"], verdict);
        assert_eq!(metric(&result, "@cpu", "requests") > Some(20.0), code == 0);
    }
}

#[test]
fn the_built_in_mix_runs_on_what_the_host_has() {
    let sandbox = Sandbox::new();
    let _ =
        benchlab_datasets::runtimes::prepare(&[benchlab_datasets::runtimes::Runtime::OnnxRuntime]);
    let ran = sandbox.run(&format!("load {BRIEFLY}"));
    if ran.code == Some(1) && ran.stdout.contains("measured nothing") {
        return benchlab_record::skip::missing("the engine ort-cpu; see `benchlab doctor`");
    }
    let table = ran.expect(0).stdout;
    assert_mentions(
        &table,
        &[
            "mix/model=mnist",
            "mix/model=squeezenet",
            "ort-cpu",
            "float32[1, 10]",
            "slowdown",
            "cuda",
            "tensorrt",
        ],
    );
}

#[test]
fn a_served_model_is_measured_by_the_kapsl_engine_and_by_load() {
    let sandbox = Sandbox::new();
    let mut server = Server::start(&sandbox, "serve linucb --engine cpu --socket models.sock");
    assert_mentions(
        &server.greeting,
        &["model 0", "float32[2048, 8] -> int32[2048]"],
    );

    sandbox.write("far.toml", remote(0, "[2048, 8]"));
    let result = sandbox.json("bench far.toml --quick", 0);
    assert_eq!(case(&result, "far@kapsl")["status"], "measured");
    assert_mentions(&result.to_string(), &["the reply is int32[2048]"]);
    for (workload, complaint) in [
        (remote(3, "[2048, 8]"), "Model 3 not found"),
        (remote(0, "[8]"), "takes float32[2048, 8]"),
    ] {
        sandbox.write("far.toml", workload);
        let result = sandbox.json("bench far.toml --quick", 1);
        assert_eq!(case(&result, "far@kapsl")["status"], "invalid");
        assert_mentions(text(&case(&result, "far@kapsl")["reason"]), &[complaint]);
    }

    sandbox.write(
        "mix.toml",
        mix(&["cpu"], "[[model]]\nid = 5\nshape = [1]\n"),
    );
    let result = sandbox.json(&format!("load mix.toml --address models.sock {BRIEFLY}"), 1);
    assert_eq!(case(&result, "linucb.cpu@kapsl")["status"], "skipped");
    assert_eq!(case(&result, "model=5@kapsl")["status"], "invalid");
    let line = format!("load mix.toml --engine cpu --address models.sock {BRIEFLY}");
    let result = sandbox.json(&line, 0);
    assert_eq!(case(&result, "@kapsl")["axes"]["only"], "cpu");
    assert_eq!(
        case(&result, "linucb.cpu,only=cpu@kapsl")["status"],
        "measured"
    );
    assert_eq!(
        case(&result, "linucb.cpu,only=cpu@kapsl")["checked"],
        "reference"
    );
    let parity = gate(&result, "linucb.cpu,only=cpu@kapsl", "parity");
    assert_eq!(parity["verdict"], "pass");

    signal("TERM", server.child.id());
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
    assert!(!sandbox.project.join("models.sock").exists());
}

#[test]
fn a_mix_sets_its_ids_and_a_killed_server_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    sandbox.write("mix.toml", mix(&["cpu"], "id = 7\n"));
    let server = Server::start(&sandbox, "serve mix.toml --tcp 0");
    assert_mentions(
        &server.greeting,
        &["model 7", "listening on tcp://127.0.0.1:"],
    );
    drop(server);
    wait_until("the server's processes ended", || {
        processes_using(&sandbox.beside("cache")).is_empty()
    });
}

#[test]
fn bad_input_is_refused_before_anything_is_served_or_stored() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "mine");
    sandbox.write("mix.toml", mix(&["cpu"], ""));
    sandbox.write("twins.toml", mix(&["cpu", "wgpu"], "id = 0\n"));
    sandbox.write("misspelt.toml", mix(&["cpu"], "conections = 2\n"));
    sandbox.write("crowd.toml", mix(&["cpu", "wgpu", "cuda"], ""));
    sandbox.write("misplaced.toml", mix(&["llama"], ""));
    sandbox.write("listed.toml", mix(&["cpu"], "set = { batch = [1, 8] }\n"));
    sandbox.write("nowhere.toml", mix(&["cpus"], ""));
    for (line, complaint) in [
        (
            "serve linucb --engine cpu --socket notes.txt",
            "not a socket",
        ),
        ("serve linucb --socket a.sock", "--engine"),
        (
            "serve linucb --engine llama --socket a.sock",
            "does not run on `llama`",
        ),
        ("load twins.toml", "two models have the id 0"),
        ("load misspelt.toml", "conections"),
        ("load nowhere.toml", "did you mean `cpu`"),
        ("load mix.toml --set rate=5", "no effect"),
        ("load mix.toml --set mode=search", "needs `p99`"),
        (
            "load mix.toml --set mode=poisson --set rate=0",
            "requests a second",
        ),
        ("load crowd.toml --set connections=1000", "3000 connections"),
        ("load linucb", "kind `load`"),
        ("load mix.toml --set bacth=1,8", "did you mean `batch`"),
        ("load mix.toml --set other.batch=8", "no axis `other.batch`"),
        ("load mix.toml --set cache=flushed", "can be swept"),
        (
            "load mix.toml --set threads=1,2 --address a.sock",
            "can be swept",
        ),
        (
            "load mix.toml --set batch=1 --set linucb.batch=2",
            "no effect",
        ),
        ("load misplaced.toml", "does not run on `llama`"),
        ("load listed.toml", "`\"linucb.batch\"`"),
        ("load --resume", "no unfinished run"),
    ] {
        assert_mentions(&sandbox.run(line).expect(2).stderr, &[complaint]);
    }
    assert_eq!(
        std::fs::read_to_string(sandbox.project.join("notes.txt")).unwrap(),
        "mine"
    );
    let stored = walkdir::WalkDir::new(sandbox.project.join("results"))
        .into_iter()
        .flatten();
    assert_eq!(
        stored
            .filter(|entry| entry.file_type().is_file() && entry.depth() > 2)
            .count(),
        0
    );
}

#[test]
fn a_suspect_is_measured_again_with_its_neighbours_and_no_other_mix() {
    let sandbox = Sandbox::new();
    let write = |name: &str, batch: u32| {
        let model = |name: &str, batch: u32| {
            format!(
                "[[model]]\nname = '{name}'\nworkload = 'linucb'\nengine = 'cpu'\nset = {{ batch = {batch}, threads = 1 }}\n"
            )
        };
        let models = model("steady", 64) + &model("growing", batch);
        sandbox.write(
            &format!("{name}.toml"),
            format!("name = '{name}'\nkind = 'load'\n{models}"),
        );
    };
    // The model then does thousands of times the work, so that no verdict hangs on noise.
    sandbox.write("benchlab.toml", "[history]\nleast-change = '300%'");
    write("old", 64);
    for _ in 0..5 {
        sandbox.run(&format!("load old.toml {BRIEFLY}")).expect(0);
    }
    write("old", 500_000);
    write("new", 64);

    let result = sandbox.json(&format!("load new.toml old.toml {BRIEFLY}"), 1);

    let slowed = gate(&result, "old/model=growing", "history:latency");
    assert_eq!(slowed["verdict"], "fail");
    assert_mentions(text(&slowed["detail"]), &["when measured again"]);
    let again =
        "select distinct benchmark from points where purpose = 'confirm' order by benchmark";
    assert_eq!(
        sandbox.json(&format!("query \"{again}\""), 0),
        json!([{"benchmark": "old/model=growing@cpu"}, {"benchmark": "old/model=steady@cpu"}])
    );
}

#[test]
fn the_order_of_engines_does_not_rename_a_case() {
    let sandbox = Sandbox::new();
    sandbox.write("mix.toml", mix(&["cpu", "scripted-honest", "wgpu"], ""));
    let line = format!("load mix.toml --engine scripted-honest,cpu,cpu {BRIEFLY}");
    assert_eq!(
        case(&sandbox.json(&line, 0), "@cpu")["axes"]["only"],
        "cpu+scripted-honest"
    );
}

#[test]
fn a_runner_that_is_killed_under_load_leaves_its_replicates_and_is_resumed() {
    let sandbox = Sandbox::new();
    // The header, both cases, the first replicate of both, and the second of only one get through.
    let killed = r#"export BENCHLAB_SCRIPTED=honest
if [ "$1" = plan ] && mkdir killed; then "$real" "$@" | head -n 6; kill -9 $$; fi"#;
    let Some(runner) = sandbox.runner_after(killed) else {
        return;
    };
    sandbox.write("mix.toml", mix(&["cpu", "scripted-honest"], ""));
    let line = "load mix.toml --duration 100ms --replicates 3 --format json";
    let result = sandbox.run_with(line, &runner).json(1);
    assert_mentions(
        text(&case(&result, "@cpu")["reason"]),
        &["`benchlab load --resume`"],
    );
    assert_eq!(case(&sandbox.json("gate", 1), "@cpu")["status"], "lost");
    sandbox.run_with("bench --resume", &runner).expect(2);

    sandbox.write(
        "mix.toml",
        mix(&["cpu", "scripted-honest"], "connections = 2"),
    );
    let refusal = sandbox.run_with("load --resume", &runner).expect(2);
    assert_mentions(&refusal.stderr, &["`pair` has changed"]);
    sandbox.write("mix.toml", mix(&["cpu", "scripted-honest"], ""));
    let resumed = sandbox
        .run_with("load --resume --format json", &runner)
        .json(0);
    assert_eq!(resumed["runs"][0]["id"], result["runs"][0]["id"]);
    for engine in ["@cpu", "@scripted-honest"] {
        let slowdown = &case(&resumed, engine)["metrics"]["slowdown"];
        assert_eq!(slowdown["replicates"].as_array().unwrap().len(), 3);
    }
}

#[test]
fn a_sweep_changes_the_models_that_it_names_and_names_every_case() {
    let sandbox = Sandbox::new();
    let model = |name| {
        format!(
            "[[model]]\nname = '{name}'\nworkload = 'linucb'\nengine = 'cpu'\nset = {{ batch = 4 }}\n"
        )
    };
    let budget = "[[gate]]\nmetric = 'latency.p50'\nmax = '1 h'\nwhen = { 'a.batch' = 16 }";
    let (a, b) = (model("a"), model("b"));
    sandbox.write(
        "mix.toml",
        format!("name = 'm'\nkind = 'load'\n[axes]\na.batch = [8, 16]\n{a}{b}{budget}"),
    );
    let replies = |options: &str| {
        let result = sandbox.json(&format!("load mix.toml {options} {BRIEFLY}"), 0);
        assert_eq!(gate(&result, "model=a", "latency.p50")["verdict"], "pass");
        let cases = result["cases"].as_array().unwrap().iter();
        let line =
            |case: &Value| format!("{} {}", text(&case["id"]), text(&case["details"]["reply"]));
        cases.map(line).collect::<Vec<_>>()
    };
    assert_eq!(
        replies(""),
        [
            "m/a.batch=8,model=a@cpu int32[8]",
            "m/a.batch=8,model=b@cpu int32[4]",
            "m/a.batch=16,model=a@cpu int32[16]",
            "m/a.batch=16,model=b@cpu int32[4]",
        ]
    );
    assert_eq!(
        replies("--set a.batch=16 --set batch=2"),
        [
            "m/a.batch=16,batch=2,model=a@cpu int32[16]",
            "m/a.batch=16,batch=2,model=b@cpu int32[2]",
        ]
    );
}

#[test]
fn a_served_model_that_hangs_leaves_its_log_in_the_record() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "mix.toml",
        format!(
            "timeout = '0.2 s'\nload-timeout = '3 s'\n{}",
            mix(&["scripted-hang"], "")
        ),
    );
    let mut command = sandbox.command(&format!("load mix.toml {BRIEFLY} --record records"));
    support::Ran::from(command.env("BENCHLAB_SCRIPTED", "hang").output().unwrap()).expect(1);
    let mut records = std::fs::read_dir(sandbox.project.join("records")).unwrap();
    let record = std::fs::read_to_string(records.next().unwrap().unwrap().path()).unwrap();
    assert_mentions(&record, &["timed-out", "the script hangs"]);
}

#[test]
fn a_comparison_fails_when_a_side_stops_giving_numbers() {
    let sandbox = Sandbox::new();
    let after_both_surveys = r#"if [ "$1" = plan ]; then echo >> plans; [ "$(wc -l < plans)" -le 2 ] || rm -f models.sock; fi"#;
    let Some(runner) = sandbox.runner_after(after_both_surveys) else {
        return;
    };
    let _server = Server::start(&sandbox, "serve linucb --engine cpu --socket models.sock");
    sandbox.write("far.toml", remote(0, "[2048, 8]"));
    let result = sandbox
        .run_with("compare far.toml far.toml --format json", &runner)
        .json(1);
    assert_eq!(gate(&result, "far", "compare")["verdict"], "fail");
}

#[test]
fn the_token_goes_only_to_an_address_that_the_user_tied_it_to() {
    let sandbox = Sandbox::new();
    let command = |line: &str, tied_to: &str| {
        let mut command = sandbox.command(line);
        command.env("BENCHLAB_KAPSL_TOKEN", "a-test-token");
        command.env("BENCHLAB_KAPSL_TOKEN_FOR", tied_to);
        command
    };
    let _server = Server::spawn(&mut command(
        "serve linucb --engine cpu --socket models.sock",
        "",
    ));
    sandbox.write("far.toml", remote(0, "[2048, 8]"));
    sandbox.write(
        "mix.toml",
        "name = 'm'\nkind = 'load'\naddress = 'models.sock'\n[[model]]\nshape = [2048, 8]\n",
    );
    let (verify, load) = ("verify far.toml --iterations 2", "load mix.toml --quick");
    let typed = format!("{load} --address models.sock");
    for (line, tied_to, is_sent) in [
        (verify, "", false),
        (verify, "other.sock", false),
        (verify, "other.sock, ./models.sock", true),
        (load, "", false),
        (load, "models.sock", true),
        (&typed, "", true),
        (&typed, "other.sock", false),
    ] {
        let ran = support::Ran::from(command(line, tied_to).output().unwrap());
        let said = ran.expect(i32::from(!is_sent)).stdout;
        assert_eq!(
            said.contains("Unauthorized"),
            !is_sent,
            "{line} for `{tied_to}`: {said}"
        );
    }
}
