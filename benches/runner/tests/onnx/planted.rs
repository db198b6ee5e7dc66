//! Faults planted in real models, each of which the check must catch in f32.

use std::collections::HashSet;
use std::path::Path;

use benchlab_datasets::hash;
use benchlab_engine::DType;
use benchlab_graph::onnx::{Attribute, GraphProto, ModelProto, NodeProto, TensorProto};
use benchlab_measure::check::Answers;
use benchlab_measure::plan::Job;
use benchlab_measure::{Failure, Trial};
use benchlab_record::skip;

use crate::Folder;
use crate::planning::plan;
use crate::running::has_runtime;

const WHISPER: &str = "model = { hugging-face = 'Xenova/whisper-tiny', \
    revision = '5332fcc35e32a33b86612b9a57a89be7906102b1', file = 'onnx/encoder_model.onnx', \
    sha256 = '39e81b6c86a5b2b4beda1bb3145486a769d594801f780a66cad1ae72c7ad2c5e' }
    axes = { feature_size = 80, encoder_sequence_length = 3000 }";
const QUANTISED_MINILM: &str = "model = { hugging-face = 'Xenova/all-MiniLM-L6-v2', \
    revision = '751bff37182d3f1213fa05d7196b954e230abad9', file = 'onnx/model_quantized.onnx', \
    sha256 = 'afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1' }";

#[test]
fn small_models_pass_and_their_planted_faults_fail() {
    if !has_runtime() {
        return;
    }
    catches_faults("generated MNIST", "model = 'dataset:mnist'");
    for (name, input) in [("mnist", "Input3"), ("squeezenet-f32", "data_0")] {
        if let Some(path) = skip::shared(&format!("models/{name}.onnx")) {
            let pixels = format!("input = [{{ name = '{input}', range = [0, 255] }}]");
            catches_faults(name, &format!("model = {path:?}\n{pixels}"));
        }
    }
}

/// `BENCHLAB_PLANT_IN` may list more ONNX files, in the manner of `PATH`.
#[test]
#[ignore = "downloads 146 MB, and takes minutes"]
fn trained_models_pass_and_their_planted_faults_fail() {
    if !has_runtime() {
        return;
    }
    catches_faults("Whisper-tiny's encoder", WHISPER);
    catches_faults("MiniLM", "model = 'dataset:all-minilm-l6-v2'");
    passes("quantised MiniLM", QUANTISED_MINILM);
    let short = format!("{QUANTISED_MINILM}\nseed = 8\naxes.sequence = 16");
    passes("quantised MiniLM on 16 tokens", &short);
    let more = std::env::var_os("BENCHLAB_PLANT_IN");
    for path in more.iter().flat_map(std::env::split_paths) {
        catches_faults(&path.display().to_string(), &format!("model = {path:?}"));
    }
}

fn passes(name: &str, keys: &str) -> (Job, Answers) {
    let folder = Folder(tempfile::tempdir().unwrap());
    folder.write("own.toml", format!("name = 'own'\nkind = 'onnx'\n{keys}"));
    let job = plan(&folder, "own.toml", &[]).unwrap();
    let answers = Answers::for_job(&job, &benchlab_runner::engines()).unwrap();
    let error = check(&job, &answers).unwrap_or_else(|failure| panic!("{name}: {failure}"));
    println!("{name}: right, at {:.0}% of the tolerance", error * 100.0);
    (job, answers)
}

fn catches_faults(name: &str, keys: &str) {
    let (mut job, answers) = passes(name, keys);
    let path = job.recipe.task.work.artifact_mut().unwrap().path.clone();
    let model = ModelProto::read(&path).unwrap();
    let layers = layers(model.graph());
    let [first, middle, last] = [0, layers.len() / 2, layers.len() - 1].map(|at| layers[at]);
    type Plant = fn(&mut GraphProto, usize);
    let faults: [(_, Plant, _); 5] = [
        ("the first layer in f16", round_to_f16, first),
        ("the middle layer in f16", round_to_f16, middle),
        ("the last layer in f16", round_to_f16, last),
        ("a wrong row of weights", repeat_row, middle),
        ("a skipped layer", skip_layer, first),
    ];
    for (fault, plant, layer) in faults {
        let mut faulty = model.clone();
        plant(faulty.graph_mut(), layer);
        let folder = Folder(tempfile::tempdir().unwrap());
        let file = folder.path().join("model.onnx");
        faulty.write(&file, path.parent().unwrap()).unwrap();
        *job.recipe.task.work.artifact_mut().unwrap() = hash::artifact(&file).unwrap();
        match check(&job, &answers) {
            Err(Failure::Wrong(mismatch)) => println!("  {fault}: {}", mismatch.reason),
            other => panic!("{name}, with {fault}: {other:?}"),
        }
    }
}

/// The worst error on `ort-cpu`, as a share of the tolerance.
fn check(job: &Job, answers: &Answers) -> Result<f64, Failure> {
    let engines = benchlab_runner::engines();
    let engine = benchlab_measure::find_engine(&engines, "ort-cpu")?;
    let (cache, device) = (tempfile::tempdir().unwrap(), engine.devices()?.remove(0));
    let mut trial = Trial::load(job, engine, &device, cache.path(), answers.clone())?;
    trial.check_every_set("in a test")?;
    Ok(trial.checker.evidence.worst_error.unwrap())
}

/// The places of the products and convolutions that have stored weights.
fn layers(graph: &GraphProto) -> Vec<usize> {
    let is_layer = |node: &NodeProto| {
        ["Conv", "Gemm", "MatMul"].contains(&node.op_type.as_str())
            && graph
                .initializer
                .iter()
                .any(|one| one.name == node.input[1])
    };
    let places = 0..graph.node.len();
    places.filter(|&at| is_layer(&graph.node[at])).collect()
}

/// Operands and result are rounded and the sums stay in f32, which is the mildest use of f16.
fn round_to_f16(graph: &mut GraphProto, layer: usize) {
    let through_f16 = |from: &str, to: &str| {
        let half = format!("{from} in f16");
        [(from, &*half, DType::F16), (&*half, to, DType::F32)].map(|(from, to, dtype)| NodeProto {
            op_type: "Cast".into(),
            input: vec![from.into()],
            output: vec![to.into()],
            attribute: vec![Attribute::from(dtype).named("to")],
            ..NodeProto::default()
        })
    };
    let (mut node, mut nodes) = (graph.node[layer].clone(), Vec::new());
    for input in &mut node.input {
        let rounded = format!("{input} rounded");
        nodes.extend(through_f16(input, &rounded));
        *input = rounded;
    }
    let result = std::mem::replace(&mut node.output[0], "unrounded".into());
    nodes.push(node);
    nodes.extend(through_f16("unrounded", &result));
    graph.node.splice(layer..=layer, nodes);
}

/// The first row of weights is a copy of the second, as after a mistake in an index.
fn repeat_row(graph: &mut GraphProto, layer: usize) {
    let name = &graph.node[layer].input[1];
    let stored = graph.initializer.iter_mut().find(|one| one.name == *name);
    let stored = stored.unwrap();
    let mut weights = stored.to_tensor(Path::new("")).unwrap();
    let row = weights.bytes.len() / weights.spec.shape[0];
    weights.bytes.copy_within(row..2 * row, 0);
    *stored = TensorProto::from_tensor(&weights);
}

/// Leaves out the middle residual branch after `layer`, or in a model with none the middle Relu.
fn skip_layer(graph: &mut GraphProto, layer: usize) {
    let computed = descendants(graph, &graph.node[layer].output[0]);
    let residual = |(at, node): (usize, &NodeProto)| {
        let [a, b] = &node.input[..] else { return None };
        let feeds =
            |from: &String, to| computed.contains(from) && descendants(graph, from).contains(to);
        let kept = [(a, b), (b, a)]
            .into_iter()
            .find(|(from, to)| node.op_type == "Add" && feeds(from, *to))?;
        Some((at, kept.0.clone()))
    };
    let mut choices: Vec<_> = graph.node.iter().enumerate().filter_map(residual).collect();
    if choices.is_empty() {
        let nodes = graph.node.iter().enumerate();
        let activations = nodes.filter(|(_, node)| node.op_type == "Relu");
        choices.extend(activations.map(|(at, node)| (at, node.input[0].clone())));
    }
    let (at, kept) = choices.swap_remove(choices.len() / 2);
    graph.node[at].op_type = "Identity".into();
    graph.node[at].input = vec![kept];
}

/// The value itself, and all whose numbers depend on it.
fn descendants(graph: &GraphProto, value: &str) -> HashSet<String> {
    let mut found = HashSet::from([value.to_owned()]);
    for node in graph.node.iter().filter(|node| node.op_type != "Shape") {
        if node.input.iter().any(|input| found.contains(input)) {
            found.extend(node.output.iter().cloned());
        }
    }
    found
}
