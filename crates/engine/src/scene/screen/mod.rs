//! Finds the scan area on a scanner's screen, and follows it through a video.
//!
//! A detection maps one frame with a network. The sentinels say when another is needed. The area in force
//! gives way only to evidence in the picture, so tissue that moves or fades cannot make it flicker.

mod detection;
mod outline;
mod sentinels;
mod thumbnail;

use std::sync::Arc;

pub use self::detection::Detector;
use self::detection::{Detection, places_in};
use self::sentinels::{Sentinels, Verdict};
pub use self::thumbnail::Snapshot;
use super::Area;
use crate::frame::{Bitmap, Format, PlaneRef, Rect};

/// Frames between detections when nothing calls for one.
const ROUTINE_GAP: u32 = 256;
/// The frames that a drift waits after the last detection. They double while detections find nothing new.
const DRIFT_GAPS: [u32; 2] = [4, 32];
/// A fade surprises no sentinel. So it is a drift when this share of the inside has changed: of a scan,
/// whose tissue moves; of a picture, which may be the black before a screen; and of either when wary.
const MOVED: [f32; 3] = [0.3, 0.08, 0.03];
/// The log odds that it takes to turn a screen into a picture, or back.
const STEADFAST: f32 = 1.5;
/// In places of the thumbnail: this many that show something and are left out make the area grow.
const EVIDENCE: u64 = 40;

pub(crate) fn has_room_for_a_screen(frame: Format) -> bool {
    frame.width.min(frame.height) >= 48
}

/// What a frame shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum View {
    /// An ultrasound scan, with or without the scanner's screen round it.
    Scan,
    /// No scanner's screen: a photograph, a film or an X-ray.
    #[default]
    Picture,
    /// A screen with no scan on it, such as a menu.
    Idle,
}

impl View {
    /// As reports give it: `scan`, `picture` or `idle`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Scan => "scan",
            Self::Picture => "picture",
            Self::Idle => "idle",
        }
    }
}

/// Why a frame is to be examined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// The layout may be new, so the frame must wait.
    Alarm,
    Drift,
    Routine,
}

/// What a detection did to the area in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Change {
    None,
    /// The same layout has shown more of its scan area.
    Grown,
    Layout,
}

/// The view and the outline that are in force.
pub(crate) struct Held {
    view: View,
    outline: Option<Arc<Bitmap>>,
}

/// A detection, and what it will do to the area in force.
pub(crate) struct Judged {
    detection: Detection,
    view: View,
    pub change: Change,
}

#[derive(Default)]
pub(crate) struct ScreenTracker {
    view: View,
    /// The size of the frame. It is `None` until the first detection.
    outline: Option<Arc<Bitmap>>,
    is_doubtful: bool,
    sentinels: Sentinels,
    /// Whether a drift is waiting for its detection to begin.
    is_drifting: bool,
    /// A drift may go on a little after its detection, so one more follows.
    was_drifting: bool,
    since_detection: u32,
    drift_gap: u32,
}

impl ScreenTracker {
    /// The view, and its areas if it is a scan. `guides` are where a file says that tissue is shown.
    /// They are sure but coarse: a sector's holds labels in its corners. So each keeps what was found
    /// within it, and serves whole only where nothing was.
    pub fn lay_out(&self, guides: &[Rect], format: Format) -> (View, Vec<Area>) {
        let found = self.outline.as_deref().filter(|_| self.view == View::Scan);
        let within = |guide: &Rect| {
            let mut whole = Bitmap::new([format.width, format.height]);
            (guide.y..guide.bottom()).for_each(|y| whole.fill(guide.x..guide.right(), y));
            found.map(|found| whole.clone().and(found)).filter(|part| part.count() > 0).unwrap_or(whole)
        };
        match guides.iter().map(within).reduce(|all, part| all.or(&part)) {
            Some(outline) => (View::Scan, Area::of_outline(&outline, format)),
            None => (self.view, found.map_or_else(Vec::new, |found| Area::of_outline(found, format))),
        }
    }

    pub fn view(&self) -> View {
        self.view
    }

    /// Whether the detection that is in force hesitated.
    pub fn is_doubtful(&self) -> bool {
        self.is_doubtful
    }

    pub fn is_drifting(&self) -> bool {
        self.is_drifting
    }

    /// Call it for every frame, and [`ScreenTracker::note_detection`] if the frame is then examined. A
    /// `wary` tracker spends more detections on being sure.
    pub fn watch(&mut self, plane: PlaneRef<'_>, wary: bool) -> Option<Reason> {
        if !has_room_for_a_screen(plane.format()) {
            return None;
        }
        self.since_detection = self.since_detection.saturating_add(1);
        let has_moved = match self.sentinels.watch(plane) {
            _ if self.outline.is_none() => return Some(Reason::Alarm),
            Verdict::Alarm => return Some(Reason::Alarm),
            Verdict::Restless if wary => return Some(Reason::Alarm),
            Verdict::Strays | Verdict::Restless => true,
            Verdict::Moved(share) => {
                share > MOVED[if wary { 2 } else { usize::from(self.view == View::Picture) }]
            }
        };
        self.is_drifting = has_moved || self.was_drifting;
        if self.is_drifting && self.since_detection >= if wary { DRIFT_GAPS[0] } else { self.drift_gap } {
            self.was_drifting = has_moved;
            return Some(Reason::Drift);
        }
        (self.since_detection >= ROUTINE_GAP).then_some(Reason::Routine)
    }

    pub fn note_detection(&mut self) {
        self.sentinels.note_detection();
        self.is_drifting = false;
        (self.since_detection, self.drift_gap) = (0, (2 * self.drift_gap).min(DRIFT_GAPS[1]));
    }

    /// What a detection is judged against. It stays as it is until one is accepted.
    pub fn held(&self) -> Held {
        Held { view: self.view, outline: self.outline.clone() }
    }

    /// Where the next frame is looked at: the first of three pixels in a row.
    pub fn sample_points(&self, frame: Format) -> impl Iterator<Item = [usize; 2]> {
        self.sentinels.first_pixels(frame.width)
    }

    /// `plane` is the present frame, which may be later than the one that was examined. It is read only
    /// if there is a change.
    pub fn accept(&mut self, Judged { detection, view, change }: Judged, plane: PlaneRef<'_>) -> Change {
        let outline = match (change, &self.outline) {
            (Change::None, _) => return change,
            (Change::Grown, Some(held)) => detection.outline.or(held),
            _ => {
                (self.view, self.is_doubtful) = (view, detection.is_doubtful());
                if view == View::Picture {
                    Bitmap::new(detection.outline.size()).inverted()
                } else {
                    detection.outline
                }
            }
        };
        // New sentinels would take the motion that these have got used to for an alarm.
        if self.outline.as_deref() != Some(&outline) {
            self.sentinels = Sentinels::post(plane, &outline);
        }
        self.drift_gap = DRIFT_GAPS[0];
        self.outline = Some(outline.into());
        change
    }
}

impl Held {
    pub fn judge(&self, detection: Detection, reason: Reason) -> Judged {
        let threshold = match self.view {
            _ if self.outline.is_none() => 0.0,
            View::Picture => -STEADFAST,
            View::Scan | View::Idle => STEADFAST,
        };
        let view = match () {
            () if detection.picture > threshold => View::Picture,
            () if detection.outline.count() == 0 => View::Idle,
            () => View::Scan,
        };
        let change = match (&self.outline, self.view, view) {
            (Some(_), View::Picture, View::Picture) | (Some(_), View::Idle, View::Idle) => Change::None,
            (Some(held), View::Scan, View::Scan | View::Idle) => compare(held, &detection, reason),
            _ => Change::Layout,
        };
        Judged { detection, view, change }
    }
}

/// Echoes that merely fade do not count against the area that is `held`. An edge well inside it does,
/// and so does anything else in it that is no tissue.
fn compare(held: &Bitmap, detection: &Detection, reason: Reason) -> Change {
    let (was, is, [outside, inside]) =
        (places_in(held), places_in(&detection.outline), detection.sure_places());
    let (size, lost, gained) = (was.count(), outside.and(&was).less(&is), inside.and(&is).less(&was));
    // An area shrinks all at once or not at all, so without an alarm the network may only be wavering.
    let is_sudden = reason == Reason::Alarm;
    let in_the_dark = is_sudden && detection.outline.count() > 0 && 12 * lost.count() > size;
    let in_the_light = lost.and(&detection.lit.dilated(2)).count() > size / if is_sudden { 300 } else { 20 };
    if in_the_light || in_the_dark || 8 * gained.count() > size {
        Change::Layout
    } else if 30 * gained.count() > size || gained.and(&detection.lit).count() >= EVIDENCE {
        Change::Grown
    } else {
        Change::None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::{Layout, Plane, Range};

    #[test]
    fn motion_stays_usual_when_a_tight_crop_is_taken_for_a_picture_and_back() {
        let format = Format::new(100, 100, Layout::GRAY8, Range::Full).unwrap();
        let frame = |rows: usize| {
            let pixels = Vec::from_iter((0..100 * 100).map(|at| if at / 100 < rows { 144 } else { 100 }));
            Plane::new(pixels, 100, format).unwrap()
        };
        let mut tracker = ScreenTracker::default();
        let alarms = [View::Scan, View::Picture, View::Scan].map(|view| {
            let (outline, lit) = (Bitmap::new([100, 100]).inverted(), Bitmap::default());
            let detection = Detection { picture: 9.0, outline, odds: Vec::new(), lit };
            tracker.accept(Judged { detection, view, change: Change::Layout }, frame(0).view());
            [30, 0].map(|rows| tracker.watch(frame(rows).view(), false)).contains(&Some(Reason::Alarm))
        });
        assert_eq!(alarms, [true, false, false]);
    }
}
