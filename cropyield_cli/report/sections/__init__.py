"""Each module here makes one section of the page: its `blocks` yields only what applies to the study."""
