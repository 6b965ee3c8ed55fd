"""The aortic root in contrast CT: segmentation and TAVI sizing."""
