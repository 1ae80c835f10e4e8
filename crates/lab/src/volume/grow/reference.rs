//! Growing one voxel at a time.

/// 1 for each voxel of `open` that a seed reaches, and 0 for the rest.
pub fn grow(open: &[bool], size: [usize; 3], seeds: &[[usize; 3]]) -> Vec<u8> {
    let mut grown = vec![0; open.len()];
    let mut pending = seeds.to_vec();
    while let Some(voxel @ [x, y, z]) = pending.pop() {
        let at = (z * size[1] + y) * size[0] + x;
        if !open[at] || grown[at] == 1 {
            continue;
        }
        grown[at] = 1;
        for (axis, step) in itertools::iproduct!(0..3, [-1, 1]) {
            let mut next = voxel;
            next[axis] = voxel[axis].wrapping_add_signed(step);
            if next[axis] < size[axis] {
                pending.push(next);
            }
        }
    }
    grown
}
