//! Chooses the lane and the processor for each frame.

use super::planner::FramePlan;
use super::processor::{Processor, Turn};
use crate::device::cpu::Group;
use crate::device::sequence::Sequence;
use crate::device::{Device, Lanes};

/// On a GPU, one frame's transfers overlap another's kernels, and a third makes up for the host's delays.
const FRAMES_ON_A_GPU: usize = 3;

pub(super) struct Dealer {
    lanes: Lanes,
    /// For each lane, the sequences that each hand one processor from frame to frame. Processors hold
    /// memory, so a lane has only as many as it can use at once.
    processors: Vec<Vec<Sequence<Box<Processor>>>>,
    /// How many frames a lane can have in flight.
    depth: usize,
    /// The lane for frames that must all go to the same processor.
    home: usize,
    dealt: usize,
    /// How many frames like the last can be worked on at once.
    pub concurrency: usize,
}

impl Dealer {
    pub fn new(lanes: &Lanes, depth: usize) -> Self {
        Self {
            lanes: lanes.clone(),
            processors: lanes.lanes.iter().map(|_| Vec::new()).collect(),
            depth: depth.div_ceil(lanes.lanes.len()),
            home: lanes.next_home(),
            dealt: 0,
            concurrency: 1,
        }
    }

    /// Deals round-robin. A frame that `is_alone` gets all of a CPU lane's threads, for the least delay.
    pub fn deal(&mut self, plan: &mut FramePlan, is_alone: bool) -> Turn {
        if plan.stays_home() {
            self.concurrency = 1;
            return self.turn(self.home, 0);
        }
        let (lanes, work) = (&self.lanes.lanes, plan.work());
        let at_once = |device: &Device| match device {
            Device::Cpu(cpu) => cpu.threads() / cpu.group_size(work),
            Device::Cuda(_) => FRAMES_ON_A_GPU,
        };
        self.concurrency = lanes.iter().map(|lane| at_once(&lane.device)).sum();
        let (round, lane) = (self.dealt / lanes.len(), self.dealt % lanes.len());
        self.dealt = self.dealt.wrapping_add(1);
        let index = match &lanes[lane].device {
            _ if is_alone => 0,
            Device::Cuda(_) => round % self.depth,
            device @ Device::Cpu(cpu) => {
                let (groups, threads) = (at_once(device), cpu.group_size(work));
                // Too few frames in flight would leave groups idle.
                let is_grouped = groups > 1 && self.depth >= groups;
                plan.group = is_grouped.then_some(Group { threads, index: round % groups });
                plan.group.map_or(0, |group| group.index)
            }
        };
        self.turn(lane, index)
    }

    pub fn turn(&mut self, lane: usize, index: usize) -> Turn {
        let processors = &mut self.processors[lane];
        processors.resize_with(processors.len().max(index + 1), Sequence::default);
        Turn { lane, ticket: processors[index].next() }
    }
}
