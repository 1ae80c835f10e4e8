//! The stages' memory, kept from frame to frame.

use crate::error::Result;
use crate::stage::{Call, Finding, Instance, Stage, Step};

/// One instance for each step of a chain, under its stage's name.
pub(super) struct Instances<T: ?Sized>(Vec<(&'static str, Box<T>)>);

impl<T: ?Sized> Default for Instances<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Instance + ?Sized> Instances<T> {
    pub fn findings<'a>(&mut self, calls: impl Iterator<Item = Call<'a>>) -> Vec<Option<Finding>> {
        self.0.iter_mut().zip(calls).map(|((_, instance), call)| instance.finding(&call)).collect()
    }

    /// The instances for `steps`. A change of values alone keeps them, and their memory.
    pub fn matching<'a, M>(
        &'a mut self,
        steps: &[Step],
        make: M,
    ) -> Result<impl Iterator<Item = &'a mut T> + use<'a, T, M>>
    where
        M: Fn(&Stage) -> Result<Box<T>>,
    {
        let kept = self.0.iter().zip(steps).take_while(|((name, _), step)| *name == step.stage.name).count();
        self.0.truncate(kept);
        for step in &steps[kept..] {
            self.0.push((step.stage.name, make(step.stage)?));
        }
        Ok(self.0.iter_mut().map(|(_, instance)| &mut **instance))
    }
}
