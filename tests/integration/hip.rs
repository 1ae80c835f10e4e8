//! `despeckle hip`, on a drawn hip whose landmarks are exact, and on the labelled X-rays.

use image::{GrayImage, Luma, imageops};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::support::{BINARY, Scratch, photograph, python, shared, succeed, text};

type Point = [f64; 2];

fn distance(a: Point, b: Point) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// What is known of a hip, in pixels.
#[derive(Default)]
struct Labels {
    head: Point,
    radius: f64,
    /// Points on the shaft's lines, by the lines' names.
    shaft: Vec<(&'static str, Point)>,
    /// Points on the other circles, likewise.
    rims: Vec<(&'static str, Point)>,
}

/// A change to a picture, about its centre.
#[derive(Clone, Copy, Debug)]
enum Change {
    Nothing,
    Mirror,
    Halve,
    Turn { degrees: f64, black_corners: bool, expand: bool },
}

impl Change {
    fn all() -> impl Iterator<Item = Self> {
        let turns = itertools::iproduct!([-5.0, 5.0], [false, true], [false, true])
            .map(|(degrees, black_corners, expand)| Self::Turn { degrees, black_corners, expand });
        [Self::Nothing, Self::Mirror, Self::Halve].into_iter().chain(turns)
    }

    /// The changed picture, and where a point goes.
    fn apply(self, picture: &GrayImage) -> (GrayImage, impl Fn(Point) -> Point + use<>) {
        let (width, height) = picture.dimensions();
        let (changed, matrix) = match self {
            Self::Nothing => (picture.clone(), [[1.0, 0.0], [0.0, 1.0]]),
            Self::Mirror => (imageops::flip_horizontal(picture), [[-1.0, 0.0], [0.0, 1.0]]),
            Self::Halve => (imageops::thumbnail(picture, width / 2, height / 2), [[0.5, 0.0], [0.0, 0.5]]),
            Self::Turn { degrees, black_corners, expand } => {
                let (sin, cos) = degrees.to_radians().sin_cos();
                let grow = |side: u32, other: u32| {
                    if expand { (f64::from(side) * cos + f64::from(other) * sin.abs()) as u32 } else { side }
                };
                let mut turned = GrayImage::new(grow(width, height), grow(height, width));
                let back = affine([[cos, sin], [-sin, cos]], &turned, picture);
                for (x, y, pixel) in turned.enumerate_pixels_mut() {
                    let [mut x, mut y] = back([x.into(), y.into()]).map(|at| at as f32);
                    if !black_corners {
                        (x, y) = (x.clamp(0.0, (width - 1) as f32), y.clamp(0.0, (height - 1) as f32));
                    }
                    *pixel = imageops::interpolate_bilinear(picture, x, y).unwrap_or(Luma([0]));
                }
                (turned, [[cos, -sin], [sin, cos]])
            }
        };
        let place = affine(matrix, picture, &changed);
        (changed, place)
    }
}

/// The map by `matrix` that takes the centre of one picture to that of another.
fn affine(matrix: [Point; 2], from: &GrayImage, to: &GrayImage) -> impl Fn(Point) -> Point + use<> {
    let [from, to] = [from, to].map(|it| [it.width(), it.height()].map(|side| f64::from(side - 1) / 2.0));
    move |[x, y]| [0, 1].map(|row| to[row] + matrix[row][0] * (x - from[0]) + matrix[row][1] * (y - from[1]))
}

fn hips_in(picture: &GrayImage) -> Vec<Value> {
    let scratch = Scratch::new();
    picture.save(scratch.path("in.tif")).unwrap();
    let found = scratch.json("hip in.tif");
    assert_eq!(found["version"], 1);
    found["hips"].as_array().unwrap().clone()
}

/// Every landmark must be within a tenth of the head's radius of its label, after every change.
fn check(picture: &GrayImage, labelled: &[Labels]) {
    for change in Change::all() {
        let (changed, place) = change.apply(picture);
        let mut hips = hips_in(&changed);
        assert_eq!(hips.len(), labelled.len(), "{change:?}: {hips:?}");
        if matches!(change, Change::Mirror) {
            hips.reverse();
        }
        for (hip, labels) in hips.iter().zip(labelled) {
            let number = |value: &Value| value.as_f64().unwrap_or_else(|| panic!("{change:?}: {hip}"));
            let centre = |name: &str| ["x", "y"].map(|axis| number(&hip[name][axis]));
            let radius = labels.radius * distance(place([0.0, 0.0]), place([1.0, 0.0]));
            let near = |what: &str, error: f64| {
                assert!(error.abs() <= 0.1 * radius, "{change:?}: {what} is {error:.1} pixels off in {hip}");
            };
            near("the head's centre", distance(centre("head"), place(labels.head)));
            near("the head's radius", number(&hip["head"]["r"]) - radius);
            for &(name, point) in &labels.rims {
                near(name, distance(centre(name), place(point)) - number(&hip[name]["r"]));
            }
            for &(name, point) in &labels.shaft {
                let line = &hip["shaft"][name];
                let (sin, cos) = number(&line["theta"]).to_radians().sin_cos();
                let off = |[x, y]: Point| x * cos + y * sin - number(&line["rho"]);
                near(name, off(place(point)));
                for end in ["from", "to"] {
                    assert!(off([0, 1].map(|axis| number(&line[end][axis]))).abs() < 0.5, "{line}");
                }
            }
        }
    }
}

/// The head of the drawn hip, whose midline is to the right.
const HEAD: Point = [220.0, 130.0];
const RADIUS: f64 = 60.0;

/// From head radii about the head to pixels.
fn drawn_at([x, y]: Point) -> Point {
    [HEAD[0] + RADIUS * x, HEAD[1] + RADIUS * y]
}

/// Bones of discs and bars, which add up as in an X-ray, in noise. The part named `without` is left out.
fn drawn_hip(without: &str) -> GrayImage {
    let mut random = ChaCha8Rng::seed_from_u64(6);
    GrayImage::from_fn(460, 480, |x, y| {
        let (x, y) = ((f64::from(x) - HEAD[0]) / RADIUS, (f64::from(y) - HEAD[1]) / RADIUS);
        let disc = |centre: Point, radius: f64| distance([x, y], centre) < radius;
        let hollow = disc([-1.45, -0.4], 0.55) || disc([0.55, 2.3], 1.45);
        let neck = (-2.3..0.0).contains(&x) && (-0.4..2.3).contains(&y) && !hollow;
        let shaft = (-2.3..-0.9).contains(&x) && y > 1.0;
        let bones = [
            ("femur", disc([0.0, 0.0], 1.0) || neck || shaft, 70.0),
            ("socket", disc([0.0, 0.0], 1.6) && !disc([0.0, 0.0], 1.16) && y < -0.4 && x > -0.7, 80.0),
            ("lesser_trochanter", disc([-0.85, 2.7], 0.45) && !shaft, 45.0),
            ("ischial_tuberosity", disc([2.1, 2.1], 0.8), 50.0),
        ];
        let bone: f64 = bones.iter().filter(|bone| bone.1 && bone.0 != without).map(|bone| bone.2).sum();
        Luma([(70.0 + 5.0 * x + bone + random.random_range(-15.0..15.0)) as u8])
    })
}

#[test]
fn the_landmarks_of_a_drawn_hip_are_found() {
    let lines = [("lateral", -2.3), ("medial", -0.9), ("axis", -1.6)];
    let labels = Labels {
        head: HEAD,
        radius: RADIUS,
        shaft: lines.iter().flat_map(|&(name, x)| [3.5, 5.0].map(|y| (name, drawn_at([x, y])))).collect(),
        rims: vec![
            ("lesser_trochanter", drawn_at([-0.4, 2.7])),
            ("ischial_tuberosity", drawn_at([2.1, 2.9])),
        ],
    };
    check(&drawn_hip(""), &[labels]);
}

#[test]
fn what_is_not_there_is_missing() {
    let cut = imageops::crop_imm(&drawn_hip(""), 0, 0, 460, drawn_at([0.0, 3.6])[1] as u32).to_image();
    let without = |name| (name, drawn_hip(name));
    for (name, picture) in [without("lesser_trochanter"), without("ischial_tuberosity"), ("shaft", cut)] {
        let hips = hips_in(&picture);
        assert_eq!((hips.len(), &hips[0]["missing"]), (1, &json!([name])));
        assert_eq!(hips[0].get(name), Some(&Value::Null));
    }
}

#[test]
fn pictures_without_a_hip_give_none() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut noise = |(width, height)| GrayImage::from_fn(width, height, |_, _| Luma([random.random()]));
    let sizes = [(1, 1), (2, 3), (1, 500), (500, 1), (70, 70), (71, 900), (640, 480)];
    let others = [GrayImage::new(300, 300), drawn_hip("socket"), imageops::flip_vertical(&drawn_hip(""))];
    for (index, picture) in sizes.map(&mut noise).iter().chain(&others).enumerate() {
        assert_eq!(hips_in(picture), [] as [Value; 0], "picture {index}");
    }
}

#[test]
fn the_summary_and_the_drawing_show_what_was_found() {
    let scratch = Scratch::new();
    let picture = drawn_hip("ischial_tuberosity");
    picture.save(scratch.path("in.png")).unwrap();
    let summary = text(&succeed(&mut scratch.command(BINARY, "hip in.png -o out.png")).stdout);
    assert!(summary.contains("femoral head         centre (220, 130), radius 60"), "{summary}");
    assert!(summary.ends_with("ischial tuberosity   missing"), "{summary}");

    let drawing = image::open(scratch.path("out.png")).unwrap().into_rgb8();
    let is_untouched = |point: Point| {
        let [x, y] = drawn_at(point).map(|at| at.round() as u32);
        drawing[(x, y)].0 == [picture[(x, y)][0]; 3]
    };
    for on_a_landmark in [[0.0, -1.0], [-2.3, 4.0], [-0.9, 4.0], [-1.6, 4.0], [-0.4, 2.7]] {
        assert!(!is_untouched(on_a_landmark), "{on_a_landmark:?}");
    }
    assert!(is_untouched([0.0, 0.0]) && is_untouched([2.1, 2.9]));
}

#[test]
fn bad_input_and_unsafe_output_are_refused() {
    let scratch = Scratch::new();
    scratch.clip("64x48", 2, "clip.y4m");
    scratch.clip("64x48", 1, "in.png");
    scratch.write("cut.png", &scratch.read("in.png")[..100]);
    scratch.refuses("hip absent.png", 1, &["absent.png"]);
    scratch.refuses("hip cut.png -o out.png", 1, &["cut.png"]);
    scratch.refuses("hip clip.y4m -o out.png", 1, &["clip.y4m", "several frames"]);
    scratch.refuses("hip in.png -o out.xyz", 2, &["out.xyz"]);
    scratch.refuses("hip in.png -o in.png --overwrite", 1, &["in.png", "is an input"]);
    scratch.refuses("hip in.png -o cut.png", 1, &["cut.png", "--overwrite"]);
    scratch.run("hip in.png -o cut.png --overwrite");
    assert_eq!(scratch.probe("cut.png", "v", "stream=width,height"), ["64", "48"]);
}

fn real(name: &str) -> Option<GrayImage> {
    Some(image::open(shared(&format!("data/{name}"))?).unwrap().into_luma8())
}

// The X-rays are model-labelled, to about 5% of the head's radius.

#[test]
fn a_real_hip_matches_its_labels() {
    let Some(picture) = real("xray/hip_ap_adult_normal.jpg") else { return };
    let labels = Labels {
        head: [619.0, 279.0],
        radius: 167.0,
        shaft: vec![
            ("lateral", [172.0, 903.0]),
            ("lateral", [156.0, 1009.0]),
            ("medial", [402.0, 903.0]),
            ("medial", [382.0, 1009.0]),
        ],
        rims: vec![("lesser_trochanter", [535.0, 715.0]), ("ischial_tuberosity", [985.0, 755.0])],
    };
    check(&picture, &[labels]);
}

#[test]
fn a_real_pelvis_matches_its_labels() {
    let Some(picture) = real("xray/pelvis_ap_adult_normal.jpg") else { return };
    let heads = [([618.0, 1434.0], 185.0), ([2064.0, 1512.0], 184.0)];
    check(&picture, &heads.map(|(head, radius)| Labels { head, radius, ..Labels::default() }));
    // The picture ends at the lesser trochanters.
    assert!(hips_in(&picture).iter().all(|hip| hip["missing"] == json!(["shaft"])));
}

#[test]
fn photographs_give_no_hip() {
    let Some(python) = python() else { return };
    for name in ["astronaut", "camera"] {
        let picture = image::open(photograph(&python, name)).unwrap().into_luma8();
        assert_eq!(hips_in(&picture), [] as [Value; 0], "{name}");
    }
}
