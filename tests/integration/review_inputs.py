"""Writes small files whose samples are not their values, for review.rs."""

import nibabel
import numpy as np
import pydicom
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

stored = np.random.default_rng(0).integers(-900, 2000, (48, 64)).astype(np.int16)

for name, photometric in [("ct.dcm", "MONOCHROME2"), ("inverted.dcm", "MONOCHROME1")]:
    data = pydicom.Dataset()
    data.SOPClassUID, data.SOPInstanceUID, data.Modality = CTImageStorage, generate_uid(), "CT"
    data.set_pixel_data(stored, photometric, 12)
    data.RescaleSlope, data.RescaleIntercept = 0.5, -1024
    data.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    data.save_as(name, enforce_file_format=True)

scaled = nibabel.Nifti1Image(stored.T[..., None], np.eye(4))
scaled.header.set_slope_inter(2, 10)
scaled.to_filename("scaled.nii")
nibabel.Nifti1Image(stored.T[..., None].astype(np.float32) / 7000, np.eye(4)).to_filename("float.nii")
