//! From a model and its workload to recipes, or to an error that says what to do.

use benchlab_datasets::fill::Fill;
use benchlab_engine::{DType, Precision, Work};
use benchlab_graph::onnx::{GraphBuilder, TensorProto};
use benchlab_measure::plan::{Input, Job, Reference};
use benchlab_record::Outcome;
use benchlab_suite::{Catalog, Request, Suite};

use crate::{Folder, VOCABULARY, declared, encoder, relu, tensor};

pub(crate) fn plan(folder: &Folder, target: &str, settings: &[&str]) -> Result<Job, String> {
    let settings = settings
        .iter()
        .map(|setting| setting.parse().unwrap())
        .collect();
    let workloads =
        Catalog::built_in()
            .unwrap()
            .select(&[target.into()], Suite::Default, folder.path());
    let jobs = workloads.and_then(|workloads| {
        Request {
            settings,
            ..Request::default()
        }
        .jobs(&workloads)
    });
    jobs.map(|mut jobs| jobs.remove(0))
        .map_err(|error| format!("{error:#}"))
}

#[track_caller]
fn assert_refused(result: Result<Job, String>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.contains(words), "{error}");
}

#[test]
fn a_text_model_gets_valid_ids_a_full_mask_and_stated_sizes() {
    let folder = encoder();
    let recipe = plan(&folder, "model.onnx", &[]).unwrap().recipe;
    let ids = Fill::Uniform {
        low: 0.0,
        high: (VOCABULARY - 1) as f64,
    };
    assert_eq!(
        recipe.inputs,
        [ids, Fill::Constant(1.0), Fill::Constant(0.0)].map(Input::Fill)
    );
    assert!(
        recipe
            .task
            .inputs
            .iter()
            .all(|input| input.shape == [1, 128])
    );
    assert!(
        recipe
            .notes
            .iter()
            .any(|note| note.contains("128") && note.contains("--set sequence="))
    );

    let recipe = plan(&folder, "model.onnx", &["batch=3", "sequence_length=7"])
        .unwrap()
        .recipe;
    assert_eq!(
        (&recipe.task.inputs[2].shape[..], recipe.notes.len()),
        (&[3, 7][..], 0)
    );
    assert_eq!(recipe.amount.items, Some((3.0, "inferences".into())));
}

#[test]
fn a_length_input_covers_the_whole_sequence() {
    let drawn = Fill::Uniform {
        low: 0.0,
        high: 1.0,
    };
    for (shape, name, fill) in [
        ("batch time", "input_lengths", Fill::Constant(40.0)),
        ("batch 80 time", "length", Fill::Constant(40.0)),
        ("batch time 80", "x_lens", Fill::Constant(40.0)),
        ("batch time", "past_length", drawn),
        ("batch time", "speaker", drawn),
    ] {
        let mut model = relu(DType::F32, shape);
        let inputs = &mut model.graph_mut().input;
        inputs.push(declared(name, DType::I64, "batch"));
        let job = plan(&Folder::new(&model), "model.onnx", &["time=40"]).unwrap();
        assert_eq!(job.recipe.inputs[1], Input::Fill(fill), "{name}");
        assert!(job.recipe.notes.iter().any(|note| note.contains(name)));
    }
}

#[test]
fn open_dimensions_get_defaults_that_suit_them() {
    for (declared, expected) in [
        ("N c h w", &[1, 3, 224, 224][..]),
        ("? ? ? 3", &[1, 224, 224, 3]),
        ("sequence batch 8", &[128, 1, 8]),
        ("batch past_length+1 other", &[1, 1, 16]),
    ] {
        let job = plan(&Folder::new(&relu(DType::F32, declared)), "model.onnx", &[]).unwrap();
        assert_eq!(job.recipe.task.inputs[0].shape, expected, "{declared}");
    }
}

#[test]
fn f16_runs_a_converted_model_against_the_original() {
    let job = plan(
        &Folder::new(&relu(DType::F32, "batch 4")),
        "model.onnx",
        &["precision=f16", "batch=5"],
    )
    .unwrap();
    let Reference::Trusted { task: original, .. } = &job.recipe.reference else {
        panic!("{job:?}")
    };
    let (Work::Onnx(converted), Work::Onnx(plain)) = (&job.recipe.task.work, &original.work) else {
        panic!("{job:?}")
    };
    assert_eq!(
        (job.recipe.task.inputs[0].dtype, original.inputs[0].dtype),
        (DType::F16, DType::F32)
    );
    assert!(converted.optimise && !plain.optimise && converted.model.sha256 != plain.model.sha256);
    assert_eq!(
        (job.recipe.amount.operations, job.recipe.amount.bytes),
        (Some(20.0), Some(80.0))
    );
    assert_eq!(job.default_axes["batch"], 1.into());
}

#[test]
fn one_model_under_two_names_converts_under_both() {
    let model = relu(DType::F32, "1 7");
    let folder = Folder::new(&model);
    folder.write("copy.onnx", model.to_bytes());
    let [first, second] =
        ["model.onnx", "copy.onnx"].map(|name| plan(&folder, name, &["precision=f16"]).unwrap());
    assert_eq!(first.recipe.task, second.recipe.task);
}

#[test]
fn f16_and_quantised_files_run_only_as_stored() {
    let mut quantised = relu(DType::F32, "1 4");
    quantised.graph_mut().node[0].op_type = "DynamicQuantizeLinear".into();
    for (model, precision) in [
        (relu(DType::F16, "1 4"), Precision::F16),
        (quantised, Precision::Quantised),
    ] {
        let folder = Folder::new(&model);
        assert_eq!(
            plan(&folder, "model.onnx", &[])
                .unwrap()
                .recipe
                .task
                .precision,
            precision
        );
        assert_refused(
            plan(&folder, "model.onnx", &["precision=f32"]),
            &format!("is stored as {precision}"),
        );
    }
}

#[test]
fn a_test_folder_gives_inputs_and_answers_and_its_shapes_become_constants() {
    let mut graph = GraphBuilder::new("reshape", 17);
    let (x, shape) = (
        graph.input("x", DType::F32, &[4]),
        graph.input("shape", DType::I64, &[2]),
    );
    let y = graph.node("Reshape", &[&x, &shape]);
    graph.output(&y, "y", DType::F32);
    let folder = Folder::new(&graph.finish());
    assert_refused(plan(&folder, ".", &[]), "input `shape`: it holds a shape");
    for set in [0, 1, 10] {
        let values = [f64::from(set); 4];
        let files = [
            ("input_0", tensor(DType::F32, &[4], &values)),
            ("input_1", tensor(DType::I64, &[2], &[2.0, 2.0])),
            ("output_0", tensor(DType::F32, &[2, 2], &values)),
        ];
        for (name, tensor) in files {
            folder.write(
                &format!("test_data_set_{set}/{name}.pb"),
                TensorProto::from_tensor(&tensor).to_bytes(),
            );
        }
    }
    let Job {
        recipe, tolerance, ..
    } = plan(&folder, ".", &[]).unwrap();
    assert_eq!(tolerance.relative, 1e-3);
    let own = plan(
        &folder,
        folder.workload("[[input]]\nname = 'shape'\nvalue = 2"),
        &[],
    );
    assert_eq!(own.unwrap().tolerance.relative, 1e-4);
    assert_eq!((recipe.task.inputs.len(), recipe.task.input_sets), (1, 3));
    assert!(
        matches!(&recipe.reference, Reference::Expected(sets) if sets.len() == 3 && sets[2][0].name == "y")
    );
    assert!(benchlab_graph::Plan::new(&recipe.task).is_ok());
}

#[test]
fn a_type_that_the_lab_cannot_hold_is_unsupported_and_no_error() {
    let mut model = relu(DType::F32, "4");
    model.graph_mut().input[0]
        .tensor_type_mut()
        .unwrap()
        .elem_type = 8;
    let declined = plan(&Folder::new(&model), "model.onnx", &[])
        .unwrap()
        .recipe
        .declined;
    assert!(matches!(declined, Some(Outcome::Unsupported { reason }) if reason.contains("`x`")));

    let folder = Folder::new(&model);
    let workload = folder.workload("[axes]\nwidth = 3");
    let job = plan(&folder, workload, &["batch=2"]).unwrap();
    assert_eq!(job.point(), "own/batch=2,width=3");
    assert_refused(
        plan(&folder, workload, &["bach=2"]),
        "did you mean `batch`?",
    );
    assert_refused(plan(&folder, workload, &["precision=f17"]), "f17");
}

#[test]
fn a_past_length_may_be_zero() {
    let folder = Folder::new(&relu(DType::F32, "batch past_length+1"));
    let job = plan(&folder, "model.onnx", &["past_length=0"]).unwrap();
    assert_eq!(job.recipe.task.inputs[0].shape, [1, 1]);
}

#[test]
fn damaged_models_are_named_with_a_remedy() {
    let model = relu(DType::F32, "1 4");
    let folder = Folder::new(&model);
    assert_refused(
        plan(&folder, "model.onnx", &["batch=64"]),
        "the batch is fixed at 1",
    );
    let mut cyclic = model.clone();
    cyclic.graph_mut().node[0].input[0] = "y".into();
    for (bytes, words) in [
        (&model.to_bytes()[..40], "bad.onnx is cut short"),
        (b"", "bad.onnx is cut short"),
        (
            b"version https://git-lfs.github.com/spec/v1\n",
            "git lfs pull",
        ),
        (&cyclic.to_bytes(), "bad.onnx: the graph has a cycle"),
    ] {
        folder.write("bad.onnx", bytes);
        assert_refused(plan(&folder, "bad.onnx", &[]), words);
    }
    let folder = encoder();
    folder.write("weights/table.bin", [0; 12]);
    assert_refused(plan(&folder, "model.onnx", &[]), "table.bin ends before");
}

#[test]
fn input_tables_are_followed_or_refused() {
    let folder = Folder::new(&relu(DType::I8, "rows 4"));
    folder.npy("x.npy", DType::I64, &[2, 4], &[1.0; 8]);
    folder.npy("large.npy", DType::I64, &[2, 4], &[300.0; 8]);
    folder.npy("narrow.npy", DType::I8, &[2, 3], &[1.0; 6]);
    let with = |lines: &str| {
        plan(
            &folder,
            folder.workload(&format!("[[input]]\n{lines}")),
            &[],
        )
    };

    let recipe = with("name = 'x'\nshape = ['n', 4]\nrange = [-3, 9]\n[axes]\nn = 6")
        .unwrap()
        .recipe;
    assert_eq!(recipe.task.inputs[0].shape, [6, 4]);
    assert_eq!(
        recipe.inputs,
        [Input::Fill(Fill::Uniform {
            low: -3.0,
            high: 9.0
        })]
    );
    assert_eq!(
        with("name = 'x'\nfile = 'x.npy'")
            .unwrap()
            .recipe
            .task
            .inputs[0]
            .shape,
        [2, 4]
    );
    for (lines, words) in [
        ("name = 'z'", "no input `z`"),
        ("name = 'x'\nrnage = [0, 1]", "rnage"),
        ("name = 'x'\nrange = [1, 0]", "the lower first"),
        ("name = 'x'\nrange = [0, 200]", "cannot hold 200"),
        ("name = 'x'\nfile = 'large.npy'", "cannot hold 300"),
        (
            "name = 'x'\nfile = 'narrow.npy'",
            "[2, 3] does not fit the model's [rows, 4]",
        ),
        (
            "name = 'x'\nfile = 'x.npy'\n[axes]\nrows = 3",
            "fixes `rows` at 2",
        ),
        (
            "name = 'x'\nshape = [1_000_000_000_000_000, 4]",
            "smaller size",
        ),
        (
            "name = 'x'\n[[output]]\nname = 'y'\nexpect = 'x.npy'",
            "need known inputs",
        ),
        (
            "name = 'x'\nvalue = 1\n[[output]]\nname = 'y'\nexpect = 'absent.npy'",
            "`--save-expected` is for kernels only",
        ),
    ] {
        assert_refused(with(lines), words);
    }
}
