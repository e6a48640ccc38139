gleaner_library(images LINK gleaner_base gleaner_digest gleaner_wire gleaner_images_pb PkgConfig::zstd)
