"""Bad files get a clear refusal, under the cap on memory that every run here has."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pydicom
from dicom.common import assert_near, converted, image, noise, process, refuses, save, tool, with_fragments
from dicom.reading import coded, times_of
from pydicom import uid

FRAMES = noise((5, 40, 40))
PIXEL_DATA = b"\xe0\x7f\x10\x00"
UNDEFINED = 0xFFFFFFFF


def head(group, element, vr, length):
    return struct.pack("<HH2sxxI", group, element, vr, length)


def retagged(name, **tags):
    data = pydicom.dcmread(name)
    data.update(tags)
    return save(data, "bad.dcm")


def written(content):
    Path("bad.dcm").write_bytes(content)
    return "bad.dcm"


def split_meta(name):
    content = Path(name).read_bytes()
    end = 144 + struct.unpack_from("<I", content, 140)[0]
    return content[:end], content[end:]


def bomb(start):
    """Deflated data that goes on from `start` with 3 GiB of zeros."""
    deflater = zlib.compressobj(wbits=-15)
    start = deflater.compress(start) + deflater.flush(zlib.Z_FULL_FLUSH)
    zeros = deflater.compress(bytes(1 << 20)) + deflater.flush(zlib.Z_FULL_FLUSH)
    return start + zeros * 3072 + deflater.flush()


def lies_and_bombs_are_refused_in_little_memory():
    source = save(image(FRAMES), "sound.dcm")
    meta, body = split_meta(source)
    tags = body[: body.index(PIXEL_DATA)]
    refuses(retagged(source, Rows=65535, Columns=65535), "outside the limits")
    refuses(retagged(source, Rows=16000, Columns=16000), "over the limit")
    refuses(retagged(source, Rows=20), "has 8000 bytes")
    refuses(retagged(source, Rows=41), "has 8000 bytes")
    refuses(retagged(source, NumberOfFrames=2**31 - 1), "and holds 5")
    refuses(retagged(source, BitsStored=40), "40 bits")
    refuses(retagged(source, PhotometricInterpretation="PALETTE COLOR"), "palette")
    refuses(written(meta + tags), "truncated")
    refuses(written(meta + head(9, 0x1001, b"OB", 0xFFFFFFF0) + body), "(0009,1001)")
    nest = head(8, 0x1140, b"SQ", UNDEFINED) + struct.pack("<HHI", 0xFFFE, 0xE000, UNDEFINED)
    refuses(written(meta + nest * 100_000), "nested")

    meta = split_meta(converted(source, "dcmconv +td"))[0]
    refuses(written(meta + bomb(tags + head(0x7FE0, 0x10, b"OB", 3 << 30))), "would take 8000")
    refuses(written(meta + bomb(head(9, 0x1001, b"OB", 3 << 30))), "past 256 MiB")
    refuses(written(meta + bomb(body)), "goes on past the picture")

    rle = converted(source, "dcmcrle")
    refuses(retagged(rle, Rows=20), "swells")
    refuses(retagged(rle, Rows=8000, Columns=8000), "holds 1600 of")
    wavelets = image(FRAMES)
    wavelets.compress(uid.JPEG2000Lossless)
    jpegs = [converted(source, line) for line in ["dcmcjpeg +eb", "dcmcjpeg", "dcmcjpls"]]
    for name in [*jpegs, save(wavelets, "j2k.dcm")]:
        size = ">II" if name == "j2k.dcm" else ">HH"
        before, _, pixels = Path(name).read_bytes().partition(PIXEL_DATA)
        lie = pixels.replace(struct.pack(size, 40, 40), struct.pack(size, 60000, 60000))
        refuses(written(before + PIXEL_DATA + lie), "is 60000x60000, and the tags say 40x40")
    refuses(
        save(with_fragments(image(FRAMES[:1]), uid.HTJ2K, [b"data"]), "bad.dcm"), "4.203 is not supported"
    )

    Path("report.pdf").write_bytes(b"%PDF-1.4\n%%EOF\n")
    refuses(converted("report.pdf", "pdf2dcm"), "no picture")


def an_archive_skips_a_dose_grid_but_not_a_scan_of_32_bits():
    Path("in").mkdir()
    save(image(FRAMES), "in/scan")
    save(image(FRAMES.astype("u4"), Modality="RTDOSE"), "in/dose")
    assert "1 done, 0 up to date, 1 skipped, 0 failed" in process("in", "-o", "out")
    refuses("in/dose", "32-bit DICOM RTDOSE")
    refuses(save(image(FRAMES.astype("u4")), "deep.dcm"), "32-bit samples are not supported")


def a_damaged_cine_can_be_salvaged():
    source = save(image(FRAMES, FrameTimeVector=[0, 1, 2, 3, 4]), "sound.dcm")
    cases = []
    for name in [source, converted(source, "dcmconv +td"), converted(source, "dcmcjpls +fs 1")]:
        cases.append((Path(name).read_bytes()[:-1700], "truncated after 3 of its 5 frames"))
    for content, cause in cases:
        refuses(written(content), "--salvage")
        assert cause in process("bad.dcm", "-o", "out.dcm", "--chain", "none", "--salvage")
        out = pydicom.dcmread("out.dcm")
        assert_near(out.pixel_array, FRAMES[:3], 0, cause)
        assert out.FrameTimeVector == [0, 1, 2]


def salvaged_frames_keep_their_own_times():
    source = save(image(FRAMES, FrameTime=40, SliceLocationVector=[0, 1, 2, 3, 4]), "sound.dcm")

    def damaged(line, lost, spoil=lambda part: bytes(len(part)), **options):
        data = pydicom.dcmread(name := converted(source, line))
        parts = [spoil(part) if number in lost else part for number, part in enumerate(coded(name))]
        return save(with_fragments(data, data.file_meta.TransferSyntaxUID, parts, **options), "bad.dcm")

    def holed(line, lost, **options):
        """The zeros cover the heads of the fragments too."""
        content = Path(damaged(line, [], **options)).read_bytes()
        parts = coded("bad.dcm")
        for number in lost:
            start, end = content.index(parts[number][-400:-380]), content.index(parts[number + 1][300:320])
            content = content[:start] + bytes(end - start) + content[end:]
        return written(content)

    def check(name, kept, cause):
        refuses(name, "--salvage")
        for output in ["out.dcm", "out.mkv"]:
            assert cause in (said := process(name, "-o", output, "--chain=none", "--salvage")), said
        out = pydicom.dcmread("out.dcm")
        assert_near(out.pixel_array.reshape(-1, 40, 40), FRAMES[kept], 0, cause)
        for times in times_of("out.mkv"), times_of(process_to_video("out.dcm")):
            assert [time - times[0] for time in times] == [40 * (number - kept[0]) for number in kept], cause
        assert np.ravel(out.SliceLocationVector).tolist() == kept

    def process_to_video(name):
        process(name, "-o", "again.mkv", "--chain=none")
        return "again.mkv"

    check(damaged("dcmcjpls", [3], lambda part: part[:500] + b"\xff\xd9"), [0, 1, 2, 4], "frame 3 cannot")
    check(damaged("dcmcjpeg", [0, 2], has_bot=False), [1, 3, 4], "frames 0, 2 cannot")
    check(damaged("dcmcjpeg", [1, 3], fragments_per_frame=2), [0, 2, 4], "frames 1, 3 cannot")
    check(damaged("dcmcjpeg", [1, 2], fragments_per_frame=2, has_bot=False), [0, 3, 4], "frames 1, 2 cannot")
    check(holed("dcmcjpls", [1], has_bot=False), [0, 3, 4], "frames 1, 2 cannot")
    check(holed("dcmcrle", [2]), [0, 1, 4], "frames 2, 3 cannot")
    # With two gaps and no table, nothing tells which frames lie between them.
    check(damaged("dcmcjpeg", [1, 3], fragments_per_frame=2, has_bot=False), [0], "declares 5 frames")


def memory_does_not_grow_with_the_cine():
    def kibibytes(frames, line):
        name = converted(save(image(np.zeros((frames, 400, 500), "u1")), "in.dcm"), line)
        command = ["despeckle", "process", name, "-o", "out.dcm", "--overwrite", "--chain", "none"]
        tool("time", "-f", "%M", "-o", "peak", *command, "--device", "cpu")
        return int(Path("peak").read_text())

    for line in ["dcmconv +td", "dcmcrle"]:
        # The longer one has 36 MB more.
        assert kibibytes(200, line) < kibibytes(20, line) + 12_000, line
