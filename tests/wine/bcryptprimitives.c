// Every Windows 10 has this library, from which Rust takes random numbers. Wine 8 lacks it.
#include <windows.h>
// This header needs the one above.
#include <ntsecapi.h>

__declspec(dllexport) BOOL ProcessPrng(BYTE* bytes, SIZE_T len) { return RtlGenRandom(bytes, len); }
