// Holds the stand-in's structures to NVIDIA's headers, as this compiler lays those out. warpline's own declarations
// are then tested by talking to the stand-in. Debian has the headers in libffmpeg-nvenc-dev.
#include <ffnvcodec/dynlink_cuda.h>
#include <ffnvcodec/dynlink_nvcuvid.h>

#define SAME_SIZE(Ours, Theirs) static_assert(sizeof(Ours) == sizeof(Theirs))
#define SAME(Ours, ours, Theirs, theirs) \
    static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs) && sizeof(Ours::ours) == sizeof(Theirs::theirs))

SAME_SIZE(DecoderSettings, CUVIDDECODECREATEINFO);
SAME(DecoderSettings, width, CUVIDDECODECREATEINFO, ulWidth);
SAME(DecoderSettings, height, CUVIDDECODECREATEINFO, ulHeight);
SAME(DecoderSettings, surfaces, CUVIDDECODECREATEINFO, ulNumDecodeSurfaces);
SAME(DecoderSettings, codec, CUVIDDECODECREATEINFO, CodecType);
SAME(DecoderSettings, chroma_format, CUVIDDECODECREATEINFO, ChromaFormat);
SAME(DecoderSettings, flags, CUVIDDECODECREATEINFO, ulCreationFlags);
SAME(DecoderSettings, bit_depth_minus_8, CUVIDDECODECREATEINFO, bitDepthMinus8);
SAME(DecoderSettings, is_intra_only, CUVIDDECODECREATEINFO, ulIntraDecodeOnly);
SAME(DecoderSettings, max_width, CUVIDDECODECREATEINFO, ulMaxWidth);
SAME(DecoderSettings, max_height, CUVIDDECODECREATEINFO, ulMaxHeight);
SAME(DecoderSettings, display_area, CUVIDDECODECREATEINFO, display_area);
SAME(DecoderSettings, output_format, CUVIDDECODECREATEINFO, OutputFormat);
SAME(DecoderSettings, deinterlacing, CUVIDDECODECREATEINFO, DeinterlaceMode);
SAME(DecoderSettings, output_width, CUVIDDECODECREATEINFO, ulTargetWidth);
SAME(DecoderSettings, output_height, CUVIDDECODECREATEINFO, ulTargetHeight);
SAME(DecoderSettings, output_surfaces, CUVIDDECODECREATEINFO, ulNumOutputSurfaces);
SAME(DecoderSettings, lock, CUVIDDECODECREATEINFO, vidLock);
SAME(DecoderSettings, output_area, CUVIDDECODECREATEINFO, target_rect);

SAME_SIZE(Packet, CUVIDSOURCEDATAPACKET);
SAME(Packet, flags, CUVIDSOURCEDATAPACKET, flags);
SAME(Packet, len, CUVIDSOURCEDATAPACKET, payload_size);
SAME(Packet, data, CUVIDSOURCEDATAPACKET, payload);
SAME(Packet, timestamp, CUVIDSOURCEDATAPACKET, timestamp);

SAME_SIZE(Format, CUVIDEOFORMAT);
SAME(Format, is_progressive, CUVIDEOFORMAT, progressive_sequence);
SAME(Format, bit_depth_minus_8, CUVIDEOFORMAT, bit_depth_luma_minus8);
SAME(Format, min_surfaces, CUVIDEOFORMAT, min_num_decode_surfaces);
SAME(Format, coded_width, CUVIDEOFORMAT, coded_width);
SAME(Format, left, CUVIDEOFORMAT, display_area.left);
SAME(Format, chroma_format, CUVIDEOFORMAT, chroma_format);

SAME_SIZE(ParserSettings, CUVIDPARSERPARAMS);
SAME(ParserSettings, display_delay, CUVIDPARSERPARAMS, ulMaxDisplayDelay);
SAME(ParserSettings, user_data, CUVIDPARSERPARAMS, pUserData);
SAME(ParserSettings, on_sequence, CUVIDPARSERPARAMS, pfnSequenceCallback);
SAME(ParserSettings, on_decode, CUVIDPARSERPARAMS, pfnDecodePicture);
SAME(ParserSettings, on_display, CUVIDPARSERPARAMS, pfnDisplayPicture);

SAME_SIZE(MapSettings, CUVIDPROCPARAMS);
SAME(MapSettings, stream, CUVIDPROCPARAMS, output_stream);

SAME(Capabilities, is_supported, CUVIDDECODECAPS, bIsSupported);
SAME(Capabilities, engines, CUVIDDECODECAPS, nNumNVDECs);
SAME(Capabilities, output_formats, CUVIDDECODECAPS, nOutputFormatMask);
SAME(Capabilities, max_width, CUVIDDECODECAPS, nMaxWidth);
SAME(Capabilities, max_macroblocks, CUVIDDECODECAPS, nMaxMBCount);
SAME(Capabilities, min_width, CUVIDDECODECAPS, nMinWidth);

SAME(PictureParameters, surface, CUVIDPICPARAMS, CurrPicIdx);
SAME(PictureParameters, is_second_field, CUVIDPICPARAMS, second_field);
