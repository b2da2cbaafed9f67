"""A caller's rows of one parcel or customer."""
