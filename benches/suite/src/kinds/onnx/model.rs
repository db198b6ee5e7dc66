//! Finding a workload's model, and what planning needs to know of it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use benchlab_datasets::downloads::{ModelSource, TRAINED, trained};
use benchlab_datasets::hash;
use benchlab_datasets::networks::{INPUT_FILL, NETWORKS, network};
use benchlab_engine::{Artifact, Companion, DType, EngineError, Precision};
use benchlab_graph::onnx::{DimensionValue, ModelProto, ValueInfoProto, dtype_of};

use super::contents::{Contents, Readers};
use crate::file::WorkloadFile;
use crate::spelling;

/// Part of the name of every operator that works on quantised numbers.
const QUANTISED: [&str; 8] = [
    "uantize",
    "QLinear",
    "Integer",
    "QGemm",
    "QAttention",
    "QOrdered",
    "NBits",
    "Bnb4",
];
/// Part of the name of every operator that takes indices.
const INDEXING: [&str; 3] = ["Gather", "Scatter", "OneHot"];
const RANDOM: [&str; 3] = ["Random", "Bernoulli", "Multinomial"];

pub(super) struct Model {
    pub artifact: Artifact,
    /// The folder, if the workload named one in ONNX's test layout.
    pub test_folder: Option<PathBuf>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<String>,
    pub precision: Precision,
    pub random_node: Option<String>,
    pub takes_indices: bool,
}

pub(super) struct Port {
    pub name: String,
    pub dtype: DType,
    /// None where even the rank is unknown.
    pub shape: Option<Vec<Size>>,
    pub contents: Contents,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Size {
    Fixed(usize),
    /// The name may be empty.
    Open(String),
}

impl Model {
    pub(super) fn open(source: &ModelSource, file: &WorkloadFile) -> Result<Self> {
        match source {
            ModelSource::Download(download) => Self::from_artifact(download.fetch()?),
            ModelSource::Dataset(name) => Self::from_dataset(name),
            ModelSource::Path(written) => {
                let path = file.resolve(written);
                if !path.is_dir() {
                    return Self::from_file(&path);
                }
                let inside = path.join("model.onnx");
                ensure!(
                    inside.exists(),
                    "the folder {} has no model.onnx; name the model's file",
                    path.display()
                );
                Ok(Self {
                    test_folder: Some(path),
                    ..Self::from_file(&inside)?
                })
            }
        }
    }

    pub(super) fn from_file(path: &Path) -> Result<Self> {
        ensure!(path.is_file(), "there is no model file {}", path.display());
        Self::from_artifact(hash::artifact(path)?)
    }

    fn from_dataset(name: &str) -> Result<Self> {
        if let Some(network) = network(name) {
            let mut model = Self::from_artifact(network.file()?)?;
            model
                .inputs
                .iter_mut()
                .for_each(|input| input.contents = Contents::Known(INPUT_FILL));
            return Ok(model);
        }
        let Some(trained) = trained(name) else {
            let known = NETWORKS
                .iter()
                .map(|network| network.name)
                .chain(TRAINED.iter().map(|model| model.name));
            bail!(
                "there is no dataset `{name}`; {}",
                spelling::hint(name, known)
            );
        };
        // A failed transfer has a cause beneath it. A wrong hash has none, and stays an error.
        let fetched = trained.fetch().map_err(|error| match error.source() {
            Some(_) => EngineError::unavailable(format!("{error:#}"), "check the network").into(),
            None => error,
        });
        Self::from_artifact(fetched?)
    }

    fn from_artifact(mut artifact: Artifact) -> Result<Self> {
        let model = ModelProto::read(&artifact.path)?;
        let (graph, shown) = (model.graph(), artifact.path.display().to_string());
        graph
            .sorted_nodes()
            .map_err(|error| anyhow!("{shown}: {error}; export the model again"))?;
        ensure!(
            !graph.output.is_empty(),
            "{shown} has no outputs; export the model again"
        );
        artifact.companions = companions(&model, folder_of(&artifact)).context(shown)?;

        let nodes = model.all_nodes();
        let named = |parts: &[&str]| {
            nodes
                .iter()
                .find(|node| parts.iter().any(|part| node.op_type.contains(part)))
        };
        let readers = Readers::new(&model);
        let port = |input: &ValueInfoProto| {
            let dtype = dtype(input)?;
            let contents = readers.contents(&input.name, dtype);
            Ok(Port {
                name: input.name.clone(),
                dtype,
                shape: shape(input),
                contents,
            })
        };
        let inputs: Vec<_> = graph
            .required_inputs()
            .into_iter()
            .map(port)
            .collect::<Result<_>>()?;
        // An output of no stated type is left to the engine.
        graph
            .output
            .iter()
            .filter(|output| output.r#type.is_some())
            .try_for_each(|output| dtype(output).map(drop))?;
        Ok(Self {
            artifact,
            test_folder: None,
            outputs: graph
                .output
                .iter()
                .map(|output| output.name.clone())
                .collect(),
            precision: if named(&QUANTISED).is_some() {
                Precision::Quantised
            } else {
                float_precision(&model, &inputs)
            },
            takes_indices: named(&INDEXING).is_some(),
            random_node: named(&RANDOM).map(|node| node.label().to_owned()),
            inputs,
        })
    }
}

pub(super) fn folder_of(model: &Artifact) -> &Path {
    model.path.parent().unwrap_or(Path::new(""))
}

/// The files of external weights, once every tensor is known to be whole.
pub(super) fn companions(model: &ModelProto, folder: &Path) -> Result<Vec<Companion>> {
    let companion = |name| {
        Ok(Companion {
            sha256: hash::of_file(&folder.join(&name))?,
            name,
        })
    };
    model
        .check_tensors(folder)?
        .into_iter()
        .map(companion)
        .collect()
}

fn dtype(value: &ValueInfoProto) -> Result<DType> {
    let dtype = value
        .tensor_type()
        .and_then(|tensor| dtype_of(tensor.elem_type));
    let reason = || {
        format!(
            "`{}` is not a tensor of ordinary floats, integers or booleans",
            value.name
        )
    };
    Ok(dtype.ok_or_else(|| EngineError::unsupported(reason()))?)
}

fn shape(input: &ValueInfoProto) -> Option<Vec<Size>> {
    let dimensions = input.tensor_type()?.shape.as_ref()?.dim.iter();
    let sizes = dimensions.map(|dimension| match &dimension.value {
        Some(DimensionValue::Size(size @ 0..)) => Size::Fixed(*size as usize),
        // Some exporters write these for a size that has no name.
        Some(DimensionValue::Symbol(name)) if !["?", "-1", "None"].contains(&name.as_str()) => {
            Size::Open(name.clone())
        }
        _ => Size::Open(String::new()),
    });
    Some(sizes.collect())
}

/// That of most weights, since f16 files often keep f32 inputs. With no weights, the inputs decide.
fn float_precision(model: &ModelProto, inputs: &[Port]) -> Precision {
    let weights: Vec<_> = model
        .all_tensors()
        .into_iter()
        .filter_map(|tensor| tensor.spec().ok())
        .collect();
    let count = |dtype| {
        let stored: f64 = weights
            .iter()
            .filter(|spec| spec.dtype == dtype)
            .map(|spec| spec.elements() as f64)
            .sum();
        stored + inputs.iter().filter(|input| input.dtype == dtype).count() as f64
    };
    if count(DType::F16) > count(DType::F32) {
        Precision::F16
    } else {
        Precision::F32
    }
}
