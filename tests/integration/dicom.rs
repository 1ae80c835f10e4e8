//! DICOM, judged by pydicom, dcmtk and dciodvfy.
