//! The landmarks of the hips in an AP X-ray.
//!
//! The head is found first, since a picture of the pelvis may end above the shafts. Its radius is
//! then the ruler for everything else.

mod anatomy;
mod arc;
mod candidates;
mod drawing;
mod edges;
mod head;
mod shaft;
mod shapes;
mod view;

use itertools::iproduct;

use self::arc::Arc;
pub use self::drawing::draw;
use self::edges::Grey;
pub use self::shaft::Shaft;
use self::shapes::distance;
pub use self::shapes::{Circle, Segment};
use self::view::{SearchWindow, Side, View};

/// The heads of one pelvis are about eight radii apart. Nearer than this, two are the same hip.
const NEAREST: f32 = 4.0;
/// A fit leans towards the circle that it starts from, so a head that is kept is fitted again.
const REFITS: usize = 4;

/// In pixels of the picture. What is `None` was not found.
#[derive(Debug)]
pub struct Hip {
    pub head: Circle,
    pub shaft: Option<Shaft>,
    pub lesser_trochanter: Option<Circle>,
    pub ischial_tuberosity: Option<Circle>,
}

impl Hip {
    /// Every hip in rows of grey levels, from left to right.
    pub fn find_all(levels: &[f32], width: usize) -> Vec<Self> {
        let grey = Grey { levels, width, height: levels.len() / width };
        let guesses = iproduct!(candidates::find(grey), [Side::Left, Side::Right]);
        let mut joints = Vec::from_iter(guesses.filter_map(|(disc, side)| Joint::at(grey, disc, side)));
        joints.sort_by(|a, b| b.score.total_cmp(&a.score));

        let mut hips = Vec::<Self>::new();
        for joint in joints {
            let apart = |hip: &Self| distance(hip.head.centre, joint.head.centre) > NEAREST * hip.head.radius;
            if hips.iter().all(apart) {
                hips.push(Self::measure(grey, &joint));
            }
        }
        hips.sort_by(|a, b| a.head.centre[0].total_cmp(&b.head.centre[0]));
        hips
    }

    fn measure(grey: Grey, &Joint { head, side, .. }: &Joint) -> Self {
        let head = (0..REFITS).fold(head, |head, _| head::fit(grey, head, side));
        let view = View::new(grey, head, side, SearchWindow::HIP);
        let find = |arc: Arc| arc.find(&view).map(|fit| view.circle_in_picture(fit.circle));
        Self {
            head,
            shaft: shaft::find(&View::new(grey, head, side, SearchWindow::SHAFT)),
            lesser_trochanter: find(anatomy::LESSER_TROCHANTER),
            ischial_tuberosity: find(anatomy::ISCHIAL_TUBEROSITY),
        }
    }
}

/// A head in its socket and on its neck.
struct Joint {
    head: Circle,
    side: Side,
    score: f32,
}

impl Joint {
    /// The joint on `side` whose head is about `disc`, if all its parts are there.
    fn at(grey: Grey, disc: Circle, side: Side) -> Option<Self> {
        let head = head::fit(grey, disc, side);
        let dome = anatomy::DOME.find(&View::new(grey, head, side, SearchWindow::HEAD))?;
        let view = View::new(grey, head, side, SearchWindow::HIP);
        let score = anatomy::SURROUNDINGS
            .iter()
            .try_fold(dome.score, |score, arc| Some(score * arc.find(&view)?.score))?;
        Some(Self { head, side, score })
    }
}
