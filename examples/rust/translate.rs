//! Translates standard input, one sentence a line.
//!
//!   rustc --edition 2021 translate.rs $(pkg-config --libs halfpint)
//!   ./translate model.int8.safetensors < text.en

use std::ffi::{c_char, c_void, CStr, CString};
use std::{env, error::Error, io, ptr};

extern "C" {
    fn halfpint_open(path: *const c_char, options: *const c_void, error: *mut *mut c_char) -> *mut c_void;
    fn halfpint_translate(model: *mut c_void, utf8: *const c_char, error: *mut *mut c_char) -> *mut c_char;
    fn halfpint_free(text: *mut c_char);
    fn halfpint_close(model: *mut c_void);
}

/// Copies a string that the library returned, and frees it.
unsafe fn take(text: *mut c_char) -> String {
    if text.is_null() {
        return "out of memory".into();
    }
    let copy = CStr::from_ptr(text).to_string_lossy().into_owned();
    halfpint_free(text);
    copy
}

struct Model(*mut c_void);

impl Model {
    fn open(path: &str) -> Result<Self, Box<dyn Error>> {
        let (path, mut error) = (CString::new(path)?, ptr::null_mut());
        let model = unsafe { halfpint_open(path.as_ptr(), ptr::null(), &mut error) };
        if model.is_null() {
            return Err(unsafe { take(error) }.into());
        }
        Ok(Self(model))
    }

    fn translate(&self, text: &str) -> Result<String, Box<dyn Error>> {
        let (text, mut error) = (CString::new(text)?, ptr::null_mut());
        let translation = unsafe { halfpint_translate(self.0, text.as_ptr(), &mut error) };
        if translation.is_null() {
            return Err(unsafe { take(error) }.into());
        }
        Ok(unsafe { take(translation) })
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        unsafe { halfpint_close(self.0) }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let model = Model::open(&env::args().nth(1).ok_or("usage: translate MODEL < TEXT")?)?;
    print!("{}", model.translate(&io::read_to_string(io::stdin())?)?);
    Ok(())
}
