//! The macros that turn the table in `entries.rs` into a set of functions for each copy of libgomp.

/// Each line gives names, their arguments and result, and what they do. Those under `anywhere` get
/// the runtime and libgomp's own function. Those under `in_region` get the calling member and that
/// function, which does all the work on a thread that is in none of Keel's regions.
macro_rules! entry_points {
    ($($mode:ident $given:tt { $($($name:ident)|+ ($($arguments:tt)*) $(-> $result:ty)? => $body:expr;)+ })+) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(super) enum Entry { $($($($name,)+)+)+ }

        impl Entry {
            pub(super) const ALL: &[(&str, Self)] = &[$($($((stringify!($name), Self::$name),)+)+)+];

            fn address_in<const COPY: usize>(self) -> usize {
                match self { $($($(Self::$name => $name::<COPY> as *const () as usize,)+)+)+ }
            }
        }

        $($(functions!($mode $given [$($name)+] ($($arguments)*) ($($result)?) $body);)+)+
    };
}

macro_rules! functions {
    ($mode:ident $given:tt [$($name:ident)+] $arguments:tt $result:tt $body:expr) => {
        $(function!($mode $given $name $arguments $result $body);)+
    };
}

macro_rules! function {
    (anywhere ($runtime:ident, $original:ident) $name:ident
     ($($argument:ident: $type:ty),*) ($($result:ty)?) $body:expr) => {
        unsafe extern "C" fn $name<const COPY: usize>($($argument: $type),*) $(-> $result)? {
            #[inline(never)]
            unsafe fn for_copy($($argument: $type,)* copy: usize) $(-> $result)? {
                // SAFETY: the arguments are those that the ABI gives this name.
                unsafe {
                    let $runtime = Runtime::of(copy);
                    let $original: unsafe extern "C" fn($($type),*) $(-> $result)? =
                        Entry::$name.original($runtime);
                    $body
                }
            }
            // SAFETY: as above.
            unsafe { for_copy($($argument,)* COPY) }
        }
    };
    (in_region ($member:ident, $original:ident) $name:ident
     ($($argument:ident: $type:ty),*) $result:tt $body:expr) => {
        function!(anywhere (runtime, $original) $name ($($argument: $type),*) $result
            match Member::current(runtime.copy) {
                Some($member) => $body,
                None => $original($($argument),*),
            }
        );
    };
}

pub(super) use {entry_points, function, functions};
