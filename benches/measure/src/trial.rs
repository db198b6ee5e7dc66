//! A job loaded on an engine, with its inputs in place and its answers at hand.

use std::path::Path;
use std::time::{Duration, Instant};

use benchlab_engine::{Device, Engine, Instance};

use crate::check::{Answers, Checker};
use crate::failure::Failure;
use crate::inputs;
use crate::padding::Padding;
use crate::plan::Job;
use crate::sampler::self_timed;

pub struct Trial<'a> {
    pub job: &'a Job,
    pub instance: Box<dyn Instance>,
    pub checker: Checker,
    /// How long the engine took to load the task.
    pub creation_time: Duration,
    /// Which data set each set of buffers holds.
    data_in_set: Vec<usize>,
}

impl<'a> Trial<'a> {
    pub fn load(
        job: &'a Job,
        engine: &dyn Engine,
        device: &Device,
        cache: &Path,
        answers: Answers,
    ) -> Result<Self, Failure> {
        let start = Instant::now();
        let mut instance = engine.load(&job.recipe.task, device, cache)?;
        let mut creation_time = start.elapsed();
        if let Some(timer) = instance.self_timed() {
            creation_time = self_timed::within(timer.creation_time(), creation_time)?;
        }
        let mut instance = Padding::of(&job.recipe.task).cleared_in(instance);
        let data_in_set: Vec<_> = (0..job.recipe.task.input_sets).collect();
        for &set in &data_in_set {
            inputs::load(job, set, instance.as_mut(), set)?;
        }
        Ok(Self {
            job,
            instance,
            checker: Checker::new(answers, job.tolerance),
            creation_time,
            data_in_set,
        })
    }

    pub fn sets(&self) -> usize {
        self.data_in_set.len()
    }

    /// Checks what the last call, made on `set`, left behind.
    pub fn check_outputs(&mut self, set: usize, moment: &str) -> Result<(), Failure> {
        self.checker
            .check(self.data_in_set[set], &self.instance.outputs()?, moment)
    }

    pub fn poisoned_call(&mut self, set: usize) -> benchlab_engine::Result<()> {
        self.instance.reset()?;
        self.instance.poison()?;
        self.instance.run(set)
    }

    pub fn checked_call(&mut self, set: usize, moment: &str) -> Result<(), Failure> {
        self.poisoned_call(set)?;
        self.check_outputs(set, moment)
    }

    pub fn check_every_set(&mut self, moment: &str) -> Result<(), Failure> {
        (0..self.sets()).try_for_each(|set| self.checked_call(set, moment))?;
        self.check_signed_inputs()
    }

    /// Generated inputs are not negative, and on those the identity would pass as Relu. The last
    /// set's buffers get their own data back afterwards.
    pub fn check_signed_inputs(&mut self) -> Result<(), Failure> {
        let (set, signed) = (self.sets() - 1, self.sets());
        if !self.checker.has_answer_to(signed) {
            return Ok(());
        }
        inputs::load(self.job, signed, self.instance.as_mut(), set)?;
        self.poisoned_call(set)?;
        let moment = "on signed inputs; if an input is never negative, give it a `range`";
        self.checker
            .check(signed, &self.instance.outputs()?, moment)?;
        Ok(inputs::load(
            self.job,
            self.data_in_set[set],
            self.instance.as_mut(),
            set,
        )?)
    }

    /// A checked call after the last set's buffers have been given the first set's data, which
    /// catches an engine that remembers answers or has stopped moving its inputs.
    pub fn check_with_moved_inputs(&mut self, moment: &str) -> Result<(), Failure> {
        let set = self.sets() - 1;
        if std::mem::take(&mut self.data_in_set[set]) != 0 {
            inputs::load(self.job, 0, self.instance.as_mut(), set)?;
        }
        self.checked_call(set, moment)
    }
}
