//! An engine whose reply is its input, and whose faults a request can ask for.

use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::anyhow;
use benchlab_datasets::fill::Fill;
use benchlab_engine::remote::{Address, Dialect, Remote};
use benchlab_engine::stream::{Chunk, Counter};
use benchlab_engine::{
    DType, Device, Engine, EngineError, Facts, Instance, POISON, Result, Task, Tensor, TensorSpec,
    TensorView, Work, WorkKind,
};
use benchlab_measure::check::Answers;
use benchlab_measure::plan::{Input, Job, Recipe, Reference};
use benchlab_serve::{Model, Placement};

/// What the first value of an input can ask for. Seeded inputs lie between 0 and 1.
pub(crate) const ABORT: f32 = -1.0;
pub(crate) const FAIL: f32 = -2.0;
pub(crate) const HANG: f32 = -3.0;
pub(crate) const ENDLESS: f32 = -4.0;
pub(crate) const WORDS: [&str; 3] = ["Hi", " there", "!"];

pub(crate) struct Toy;

struct Echo {
    sets: Vec<Vec<Tensor>>,
    output: Tensor,
}

pub(crate) fn remote(address: Address, model_id: u32, streams: bool) -> Remote {
    Remote {
        address,
        dialect: Dialect::Kirq,
        model_id,
        streams,
        prompt: None,
        max_tokens: None,
    }
}

/// The toy reads only the inputs of its task, and the server only whether its work streams.
pub(crate) fn job(shape: &[usize], streams: bool) -> Job {
    let work = Work::Remote(remote(Address::Socket("unused".into()), 0, streams));
    let task = Task::new(work, vec![TensorSpec::new("x", DType::F32, shape)]);
    let fill = Input::Fill(Fill::Uniform {
        low: 0.0,
        high: 1.0,
    });
    Job::new("echo", Recipe::new(task, vec![fill], Reference::Itself))
}

pub(crate) fn placement(job: Job, worker: Command) -> Placement {
    let (engine, device) = (Toy.name().into(), Device::processor());
    Ok((
        Model {
            job,
            engine,
            device,
            answers: Answers::Itself,
            cache: "".into(),
        },
        worker,
    ))
}

impl Engine for Toy {
    fn name(&self) -> &str {
        "toy"
    }

    fn runs(&self, _: WorkKind) -> bool {
        true
    }

    fn devices(&self) -> Result<Vec<Device>> {
        Ok(vec![Device::processor()])
    }

    fn load(&self, task: &Task, _: &Device, _: &Path) -> Result<Box<dyn Instance>> {
        let inputs: Vec<_> = task.inputs.iter().cloned().map(Tensor::zeroed).collect();
        let output = inputs.last().expect("it has an input").clone();
        Ok(Box::new(Echo {
            sets: vec![inputs; task.input_sets],
            output,
        }))
    }
}

impl Echo {
    fn wish(&self, set: usize) -> f32 {
        DType::F32.read(&self.sets[set][0].bytes[..4]) as f32
    }
}

impl Instance for Echo {
    fn input_mut(&mut self, set: usize, index: usize) -> &mut [u8] {
        &mut self.sets[set][index].bytes
    }

    fn poison(&mut self) -> Result<()> {
        self.output.bytes.fill(POISON);
        Ok(())
    }

    /// Echoes the last input.
    fn run(&mut self, set: usize) -> Result<()> {
        match self.wish(set) {
            ABORT => {
                let cache = std::env::var("CUDA_CACHE_PATH");
                eprintln!("the toy aborts, with its driver's cache at {cache:?}");
                std::process::abort()
            }
            FAIL => return Err(EngineError::Failed(anyhow!("the toy broke"))),
            HANG => std::thread::sleep(Duration::MAX),
            _ => {}
        }
        self.output
            .bytes
            .copy_from_slice(&self.sets[set].last().expect("it has an input").bytes);
        Ok(())
    }

    fn outputs(&mut self) -> Result<Vec<TensorView<'_>>> {
        Ok(vec![self.output.view()])
    }

    fn facts(&mut self) -> Facts {
        Facts::default()
    }

    /// A fault comes after the words.
    fn stream(
        &mut self,
        set: usize,
        receive: &mut dyn FnMut(Chunk<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Counter>> {
        let count = if self.wish(set) == ENDLESS {
            usize::MAX
        } else {
            WORDS.len()
        };
        let prompt = [("the prompt", true)].into_iter();
        for (word, is_prompt) in prompt.chain(
            WORDS
                .into_iter()
                .cycle()
                .take(count)
                .map(|word| (word, false)),
        ) {
            if receive(Chunk {
                tokens: 1,
                is_prompt,
                bytes: word.as_bytes(),
            })
            .is_break()
            {
                return Ok(Vec::new());
            }
        }
        self.run(set).map(|()| Vec::new())
    }
}
