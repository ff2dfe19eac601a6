//! What the Python package needs beyond the public API. None of it is promised to anybody else.
